"""What a scan says of random host code, against what that code launches under `vyre run`.

`VYRE_SCAN_SEEDS=2,3,4` tries other programs.
"""

import json
import os
import random
import re
import subprocess
from collections import Counter
from itertools import islice, product
from pathlib import Path

import pytest

from tests.commands.scan.dumps import SOURCES
from tests.commands.scan.hostcode.programs import OUTSIDE, write_program
from tests.commands.scan.test_against_runs import FUNCTIONS
from tests.support import spawn
from tests.tools import CUDA

pytestmark = pytest.mark.full

COUNT, CALLS = 80, 12  # functions in a program, and calls of each
MOST_TRIES = 200_000
# Each call has a line of output, and its number is the y of its grids.
MAIN = """#include <dlfcn.h>
#include "sites.h"
int main() {
    char name[100];
    tensor t = {};
    for (int n, m, k; scanf("%99s %d %d %d", name, &n, &m, &k) == 4; printf("\\n")) {
        t.type++;
        ((void (*)(int, int, int, const tensor *))dlsym(RTLD_DEFAULT, name))(n, m, k, &t);
    }
}
"""


def run_program(nvcc, calls):
    """Return for each call its launches, and the values that came from the other file."""
    Path("main.cpp").write_text(MAIN)
    Path("outside.cpp").write_text(OUTSIDE)
    build = [nvcc, "-w", f"-I{SOURCES}", "-arch=sm_90", "-Xlinker=-E", "-o", "sites", "-ldl"]
    links = ["-cudart=none", "-l:libcudart.so.13", f"-L{CUDA}/lib", f"-Xlinker=-rpath={CUDA}/lib"]
    subprocess.run([*build, "sites.cu", "main.cpp", "outside.cpp", *links], check=True)
    Path("calls").write_text("".join(f"{name} {n} {m} {k}\n" for name, n, m, k in calls))
    spawn(
        "run", "-t", "h100", "--record", "run.jsonl", "--", "sh", "-c", "exec ./sites <calls >seen"
    )
    launches = [set() for _ in calls]
    for line in map(json.loads, Path("run.jsonl").read_text().splitlines()[1:]):
        if "gridX" in line:
            sizes = line["gridX"], line["blockX"], line["dynamicSharedMemory"]
            launches[line["gridY"] - 1].add((line["name"], sizes))
    seen = [set(map(int, line.split())) for line in Path("seen").read_text().splitlines()]
    return zip(calls, launches, seen, strict=True)


class Site:
    """Python evaluates the formulas, and not vyre."""

    def __init__(self, site):
        self.site = site
        self.free = [text for text in site["inputs"] if text not in ("n", "m", "k", "t.type")]
        texts = [site["when"] or "1", site["grid"][0], site["block"][0], site["dynamic_shared"]]
        self.formulas = [None if "?" in text else self.translate(text) for text in texts]

    def translate(self, text):
        if self.free:
            names = "|".join(map(re.escape, sorted(self.free, key=len, reverse=True)))
            text = re.sub(
                rf"(?<![\w.])({names})(?![\w'])", lambda at: f"free[{self.free.index(at[0])}]", text
            )
        return compile(text.replace("/", "//"), "formula", "eval")

    def evaluate(self, n, m, k, free=()):
        names = FUNCTIONS | {"n": n, "m": m, "k": k, "free": free, "true": 1, "false": 0}
        names["prev_pow2"] = lambda size: (1 << size.bit_length()) // 2
        if not eval(self.formulas[0], names):
            return None
        return tuple(formula and eval(formula, names) for formula in self.formulas[1:])

    def foretell(self, arguments):
        """Return its launches in one call, unless they depend on the other file."""
        if not all(text.startswith("turn") for text in self.free):
            return set()
        turns = product(range(12), repeat=len(self.free))
        return {self.evaluate(*arguments, free) for free in turns} - {None}

    def gives(self, sizes, arguments, seen):
        """Tell whether its other inputs have values at which it launches with these sizes.

        The answer is None if there are too many to try.
        """
        choices = [
            range(9) if text.startswith("turn") else sorted({0, *seen}) for text in self.free
        ]
        points = product(*choices)
        for free in islice(points, MOST_TRIES):
            found = self.evaluate(*arguments, free)
            if found and all(a in (None, b) for a, b in zip(found, sizes, strict=True)):
                return True
        return None if next(points, None) else False


@pytest.mark.parametrize("seed", os.environ.get("VYRE_SCAN_SEEDS", "1").split(","))
def test_a_scan_agrees_with_a_run(nvcc, seed):
    Path("sites.cu").write_text(write_program(int(seed), COUNT))
    scan = spawn("scan", "sites.cu", "-t", "h100", "-f", "json", "--", f"-I{SOURCES}", timeout=900)
    sites = list(map(Site, scan.json["sites"]))
    read = {each.site["line"] for each in sites if each.site["read"] != "none"}
    lines = enumerate(Path("sites.cu").read_text().splitlines(), 1)
    line_of = {
        f"_Z{text.index('<')}{text.partition('<')[0]}v": n for n, text in lines if "<<<" in text
    }
    # Each launch is a site, or is counted in the notice of those behind a test of a local number.
    listed, written = {each.site["line"] for each in sites}, set(line_of.values())
    idle = re.findall(r"no compiled code has (\d+) launch", " ".join(scan.json["notices"]))
    assert listed <= written and len(written - listed) == sum(map(int, idle))
    assert all(each.site["unknown"] for each in sites if each.site["read"] != "full")

    chance = random.Random(seed)
    calls = [
        (f"f{number}", *(chance.choice([1, 32, 1024, chance.randrange(3000)]) for _ in "nm"), k)
        for number in range(COUNT)
        for k in (chance.randrange(1, 9) for _ in range(CALLS))
    ]
    wrong, counts = {}, Counter()
    for (name, *arguments), launches, seen in run_program(nvcc, calls):
        for symbol, sizes in launches:
            mine = [each for each in sites if each.site["symbol"] == symbol]
            answers = [each.gives(sizes, arguments, seen) for each in mine]
            counts["made"] += 1
            counts["in full"] += any(answers) and all(e.site["read"] == "full" for e in mine)
            if line_of[symbol] not in read:
                wrong[symbol] = "made at a site that was not reached", name, arguments
            elif all(answer is False for answer in answers):
                wrong[symbol] = "no formula gives", sizes, name, arguments
            elif can_launch(*sizes) and all(map(always_fails, mine)):
                wrong[symbol] = "said to always fail", sizes, name, arguments
        for each in sites:
            site = each.site
            if (site["function"], site["read"], site["exact_when"]) != (name, "full", True):
                continue
            for sizes in each.foretell(arguments):
                counts["foretold"] += 1
                if (site["symbol"], sizes) not in launches:
                    wrong[site["symbol"]] = "never made", sizes, name, arguments
    print(f"{len(line_of)} sites; launches: {dict(counts)}")
    assert not wrong, "\n".join(map(str, wrong.items()))
    assert counts["in full"] > counts["made"] / 2, "it is easy to be right by knowing nothing"


def always_fails(each):
    return any(limit["severity"] == "error" for limit in each.site["limits"])


def can_launch(blocks, threads, shared_bytes):
    return blocks > 0 and 0 < threads <= 1024 and shared_bytes <= 48 * 1024
