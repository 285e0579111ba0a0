"""Mutation testing of rules/, analysis/ and search/: `python -m tests.mutation [WORD...]`.

With words, only the files whose path holds one are mutated. It fails if a mutant survives that
survivors.toml doesn't excuse, or if that file excuses one that doesn't survive.
"""

import pkgutil
import shutil
import sys
import tempfile
import tomllib
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import pytest

from tests.mutation.runner import Runner
from tests.tools import ROOT

LAYERS = ("analysis", "rules", "search")
TESTS = ("analysis", "rules", "search", "cases", "checker", "commands/check/test_selecting.py")
TESTS += ("commands/check/test_loads.py", "commands/explain/test_launches.py")
ABOUT_LOGS = ("error_", "log_")  # which play no part in a verdict
# These need a GPU or run code, or no test above uses them, and each mutant would run them again.
NOT_IMPORTED = ("__main__", "live", "verify", "driver", "programs", ".run", ".watch", "scan")
OPTIONS = ("-q", "-m", "not full", "--assert=plain", "--tb=no", "--capture=sys", "--no-summary")


def main(words):
    listed = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text())
    # Some tests are called without their fixtures, and write into the working folder.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        package = shutil.copytree(ROOT / "vyre_cli", Path(folder) / "vyre_cli")
        files = {
            path: name
            for layer in LAYERS
            for path in sorted((package / layer).glob("*.py"))
            if not path.name.startswith(ABOUT_LOGS)
            if any(word in (name := f"{layer}/{path.name}") for word in words or [""])
        }
        _import_everything(package)
        runner = Runner(list(files))
        paths = [str(ROOT / "tests" / each) for each in TESTS]
        scratch = f"--basetemp={folder}/tests"
        if pytest.main([*paths, *OPTIONS, scratch, "-p", "no:cacheprovider"], plugins=[runner]):
            return 2  # the run broke off, so its counts say nothing
    excused = {
        (name, text)
        for name in files.values()
        for group in listed.get(name, [])
        for text in group["mutants"]
    }
    alive = [(files[path], mutant) for path, mutant in runner.survivors]
    new = [(name, mutant) for name, mutant in alive if (name, mutant.text) not in excused]
    stale = excused - {(name, mutant.text) for name, mutant in alive}
    for name, mutant in new:
        print(f"survives: {name}:{mutant.line}: {mutant.text}")
    for name, text in sorted(stale):
        print(f"excused, and doesn't survive: {name}: {text}")
    killed = runner.total - len(alive)
    print(
        f"{runner.total} mutants: {killed} killed, {len(alive) - len(new)} excused, {len(new)} new"
    )
    return 1 if new or stale or not runner.total else 0


def _import_everything(package):
    """From the copy, and before any fork, so that no mutant pays for it."""
    sys.path.insert(0, str(package.parent))
    assert import_module("vyre_cli").__path__ == [str(package)]
    for module in pkgutil.walk_packages([str(package)], "vyre_cli."):
        is_apart = any(part in module.name for part in NOT_IMPORTED)
        if module.name.split(".")[1] in LAYERS or not is_apart:
            import_module(module.name)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
