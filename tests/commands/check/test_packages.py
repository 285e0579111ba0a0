"""The verdict on each package, `--any` over its files, and choosing files."""

import gzip
import json
from pathlib import Path

import pytest

from tests import builders
from tests.builders import PTX, cubin, distribution, entry, fatbin, write_files
from tests.support import FIXTURES
from tests.tools import ROOT


def native(sm, toolkit=13):
    """A library with the kernels of resources.cu, as one cubin."""
    return fatbin(entry(cubin(str(sm), toolkit), sm))


def from_ptx(names, *sms, version="7.0"):
    """A library with these kernels as PTX, which loads on its own GPU and on later ones."""
    kernels = "".join(f".entry {name}() {{ bar.sync 0; ret; }}\n" for name in names.split())
    texts = {sm: f".version {version}\n.target sm_{sm}\n{kernels}".encode() for sm in sms}
    return fatbin(*(entry(text, sm, PTX) for sm, text in texts.items()))


def write_wheel(name, members, version="1.0"):
    Path(f"{name}.whl").write_bytes(builders.wheel(distribution(name, version, members)))
    return f"{name}.whl"


def verdicts(run):
    return [(p["name"], p["target"], p["status"], p["oldest_driver"]) for p in run.json["packages"]]


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def environment():
    site = "env/lib/python3.11/site-packages"
    write_files(site, distribution("fine", "1.0", {"shared/fine.so": from_ptx("a", 75)}))
    files = {"shared/a.so": native(90), "hopper.libs/b.so": from_ptx("b", 75)}
    write_files(site, distribution("hopper", "2.1", files))
    write_files(site, distribution("pure", "3", {"pure/__init__.py": b"x = 1"}))
    return "env"


def test_installed_distributions_are_told_by_their_metadata(vyre, environment):
    run = vyre("check", environment, "-t", "t4,h100", "-f", "json")
    assert run.code == 1
    assert verdicts(run) == [
        *[("hopper", "t4", "blocked", "11.0"), ("hopper", "h100", "ok", "13.0")],
        *[("fine", "t4", "ok", "11.0"), ("fine", "h100", "ok", "11.8")],
    ]
    first = run.json["packages"][0]
    assert (first["version"], first["causes"]) == ("2.1", ["no-kernel-image"])
    assert first["path"].endswith("hopper-2.1.dist-info")
    assert len(run.results) == 6


def test_files_that_no_distribution_owns_are_checked_too(vyre, environment):
    write_files(environment, {"bin/tool": native(80)})
    run = vyre("check", environment, "-t", "h100", "-f", "json")
    assert (run.code, verdicts(run)[0]) == (1, ("env", "h100", "blocked", None))


def test_a_conda_environment_and_a_conda_package_are_named_by_their_records(vyre):
    record = {"name": "libk", "version": "4", "files": ["lib/k.so"]}
    files = {"lib/k.so": native(80)}
    write_files("env", files | {"conda-meta/libk-4-0.json": json.dumps(record).encode()})
    Path("k.conda").write_bytes(builders.conda("libk", "4", files))
    for path in "env", "k.conda":
        run = vyre("check", path, "-t", "a100", "-f", "json")
        assert verdicts(run) == [("libk", "a100", "ok", "13.0")]


def test_a_file_on_its_own_is_no_package(vyre):
    run = vyre("check", FIXTURES / "resources.fatbin", "-t", "a100", "-f", "json")
    assert (run.statuses, run.json["packages"]) == (["ok"], [])


def test_the_table_has_packages_down_and_the_worst_first(vyre, environment):
    run = vyre("check", environment, "-t", "t4,h100", "-f", "table")
    header, _, *rest = words(run.out)
    assert header == "package t4 h100 oldest driver"
    assert rest[:2] == [
        "hopper 2.1 blocked by JIT 580 (CUDA 13.0)",
        "fine 1.0 by JIT by JIT 520 (CUDA 11.8)",
    ]
    assert rest[3:5] == ["error no-kernel-image", "hopper 2.1 on t4"]
    assert rest[5].startswith("no code for sm_75: built for sm_90 (")
    assert run.err == "vyre: 1 of 2 packages fails on t4: hopper 2.1; 2 packages load on h100\n"


@pytest.mark.parametrize("form", ["table", "text", "github"])
def test_files_come_with_verbose_or_with_one_package(vyre, environment, form):
    flags = "-t", "t4", "-f", form
    assert "saxpy" not in vyre("check", environment, *flags).out
    for more in ["-v"], ["--exclude-file", "fine.so"]:
        assert " kernels (" in vyre("check", environment, *flags, *more).out


@pytest.mark.parametrize("form", ["text", "github"])
def test_a_package_gets_one_line_for_its_worst_cause(vyre, environment, form):
    write_files(
        environment, {"lib/python3.11/site-packages/hopper.libs/b.so": from_ptx("b c", 100)}
    )
    run = vyre("check", environment, "-t", "a100,h100", "--driver", "12.8", "-f", form)
    assert [line.count("hopper 2.1 on") for line in run.out.splitlines()] == [1, 1]
    assert "driver-too-old" in run.out.splitlines()[0]


def test_an_old_driver_is_the_first_cause_among_the_files_of_one_package(vyre):
    wheel = write_wheel("lib", {"a.so": from_ptx("a", 90), "b.so": native(80)})
    run = vyre("check", wheel, "-t", "a100", "--driver", "12.8", "-f", "table")
    headings = [line for line in run.out.splitlines() if line.startswith("error")]
    assert headings == ["error driver-too-old", "error no-kernel-image"]
    assert "lib 1.0 blocked" in words(run.out)


@pytest.mark.parametrize("form", ["table", "text"])
def test_many_packages_fit_a_screen(vyre, form):
    for number in range(30 if form == "table" else 16):
        files = {f"p{number}/{sm}.so": native(sm) for sm in (80, 90)[: 1 + number % 2]}
        write_files("env", distribution(f"p{number}", "1", files))
    run = vyre("check", "env", "-t", "a100,h100", "--driver", "12.8", "--any", "-f", form)
    assert run.code == 1
    assert len((run.out + run.err).splitlines()) <= 40


def test_two_packages_of_one_name_and_version_stay_apart(vyre):
    for name, sm in ("a", 80), ("b", 90):
        members = distribution("same", "1", {"k.so": native(sm)})
        Path(f"{name}.whl").write_bytes(builders.wheel(members))
    run = vyre("check", "a.whl", "b.whl", "-t", "a100", "--any", "-f", "table")
    assert run.code == 1
    assert words(run.out)[2:4] == ["b.whl blocked", "a.whl native 580 (CUDA 13.0)"]


@pytest.mark.parametrize("form", ["table", "text", "github", "junit", "sarif"])
def test_a_package_name_stays_text(vyre, form):
    members = distribution("a", "1", {"k.so": native(90)})
    members["a-1.dist-info/METADATA"] = b"Name: [red]a\x1b[2J\n ::error::b\nVersion: 1\n"
    Path("a.whl").write_bytes(builders.wheel(members))
    run = vyre("check", "a.whl", write_wheel("b", {"k.so": native(80)}), "-t", "t4", "-f", form)
    assert "\x1b" not in run.out + run.err
    assert not any(line.strip().startswith("::error::b") for line in words(run.out + run.err))


BUILDS = {"lib_cuda11.so": native(75, 11), "lib_cuda13.so": native(75), "lib_new.so": native(90)}


def test_several_builds_are_named_and_any_is_suggested(vyre):
    run = vyre("check", write_wheel("pick", BUILDS), "-t", "t4", "--driver", "12.8")
    assert run.code == 3
    assert "pick 1.0 holds 3 builds of the same kernels" in run.err
    assert "--any" in run.err


def test_with_any_one_build_that_loads_is_enough(vyre):
    flags = "-t", "t4,a100,h100", "--any", "-f", "json"
    run = vyre("check", write_wheel("pick", BUILDS), *flags)
    assert verdicts(run) == [
        ("pick", "t4", "ok", "11.0"),  # the oldest of the builds that load
        ("pick", "a100", "blocked", None),
        ("pick", "h100", "ok", "13.0"),
    ]
    assert run.statuses[::3] == ["ok", "ok", "skipped"]
    assert "lib_cuda11.so does better" in run.results[6]["assumptions"][0]
    assert "--any" not in run.err
    assert vyre("check", "pick.whl", "-t", "t4", "--any", "--driver", "12.8").code == 0
    assert vyre("check", "pick.whl", "-t", "t4,h100", "--any", "--driver", "12.8").code == 1


def test_one_package_does_not_excuse_another(vyre):
    for name, sm in ("a", 80), ("b", 90):
        write_wheel(name, {f"{name}.so": native(sm)})
        write_files("env", distribution(name, "1", {f"{name}.so": native(sm)}))
    for paths in ["a.whl", "b.whl"], ["env"]:
        run = vyre("check", *paths, "-t", "a100", "--any", "-f", "json")
        assert (run.code, run.statuses) == (1, ["ok", "blocked"])


@pytest.mark.parametrize(
    "helper",
    ["other", "a x y z", "a b", "_ZN3cub1aEv _ZN3cub1bEv _ZN3cub1cEv _ZN3cub1dEv _ZN3cub1eEv x"],
)
def test_a_helper_library_does_not_pass_a_package(vyre, helper):
    shared = " ".join(name for name in helper.split() if "cub" in name)
    files = {"main.so": from_ptx(f"a b c d {shared}", 80), "helper.so": from_ptx(helper, 75, 80)}
    wheel = write_wheel("lib", files)
    run = vyre("check", wheel, "-t", "t4", "--any")
    assert run.code == 3
    assert run.out.startswith("lib.whl: unknown: lib.whl/main.so on t4")
    assert vyre("check", wheel, "-t", "t4", "--any", "--file", "main.so").code == 1
    assert "--any" not in vyre("check", wheel, "-t", "t4").err


@pytest.mark.parametrize(("kernels", "code"), [("a b", 3), ("a b c", 0), ("a b c d", 0)])
def test_a_build_stands_in_only_with_all_of_the_kernels(vyre, kernels, code):
    wheel = write_wheel("lib", {"a.so": from_ptx("a b c", 80), "b.so": from_ptx(kernels, 75, 80)})
    assert vyre("check", wheel, "-t", "t4", "--any").code == code


@pytest.mark.parametrize(
    "name", ["lib.libs/libhelper.so", "lib/.libs/h.so", "lib/_vendor/h.so", "lib/libcublas.so.12"]
)
def test_a_vendored_library_is_not_the_package(vyre, name):
    wheel = write_wheel("lib", {"lib/_C.so": native(90), name: from_ptx("fill", 75)})
    assert vyre("check", wheel, "-t", "t4", "--any", "--allow-unknown").code == 1
    wheel = write_wheel("lib", {"lib/_C.so": from_ptx("gemm", 75), name: native(90)})
    assert vyre("check", wheel, "-t", "t4").code == 3
    wheel = write_wheel("lib", {name: native(90)})
    assert [vyre("check", wheel, "-t", each).code for each in ("t4", "h100")] == [1, 0]


@pytest.mark.parametrize(
    ("optional", "gpus"),
    [
        (native(90), "H100"),
        (from_ptx("tma", 90, version="8.0"), "H100 and newer GPUs"),
    ],
    ids=["sm_90", "compute_90"],
)
def test_an_optional_library_is_named_with_its_gpus(vyre, optional, gpus):
    wheel = write_wheel("lib", {"lib/_C.so": from_ptx("a", 80), "lib/_C_hopper.so": optional})
    run = vyre("check", wheel, "-t", "t4,a100", "-f", "json")
    assert [status for _, _, status, _ in verdicts(run)] == ["blocked", "unknown"]
    assert run.findings[-1]["message"].endswith(f"; the file is for {gpus}")
    run = vyre("check", wheel, "-t", "a100", "-f", "table")
    assert run.code == 3
    assert {"_C.so by JIT", "_C_hopper.so won't load", "lib 1.0 partly"} <= set(words(run.out))
    assert vyre("check", wheel, "-t", "a100", "--allow-unknown").code == 0
    assert vyre("check", wheel, "-t", "a100", "--allow-unknown", "-k", "*a*").code == 1
    assert vyre("check", f"{wheel}/lib/_C_hopper.so", "-t", "a100", "--allow-unknown").code == 1


@pytest.mark.parametrize(("sm", "code"), [(90, 3), (80, 1)])
def test_a_package_of_triton_kernels_may_do_without_its_extras_for_hopper(vyre, sm, code):
    wheel = write_wheel("lib", {"lib/_C.so": native(sm), "lib/k.py": b"@triton.jit\ndef k(): ..."})
    assert vyre("check", wheel, "-t", "t4").code == code
    assert vyre("check", wheel, "-t", "t4", "-k", "saxpy").code == 1


def test_a_folder_is_a_package_only_if_python_can_import_it(vyre):
    write_files("lib", {"_C.so": native(80), "_C_hopper.so": from_ptx("tma", 90)})
    assert vyre("check", "lib", "-t", "a100").code == 1
    write_files("lib", {"__init__.py": b""})
    assert vyre("check", "lib", "-t", "a100").code == 3


@pytest.mark.parametrize("content", [b"", bytes(99)])
def test_a_library_that_is_empty_or_unreadable_leaves_its_package_unknown(vyre, content):
    wheel = write_wheel("lib", {"lib/_C.so": content, "lib/libhelper.so": from_ptx("fill", 75)})
    for flags in [], ["--any"]:
        run = vyre("check", wheel, "-t", "t4", "-f", "json", *flags)
        assert (run.code, verdicts(run)[0][2]) == (3, "unknown")
        assert run.results[-1]["origin"] == "lib.whl/lib/_C.so"
    assert vyre("check", wheel, "-t", "t4", "--exclude-file", "_C.so").code == 0
    assert vyre("check", wheel, "-t", "t4", "-k", "absent").code != 0


def test_a_package_whose_only_library_is_empty_is_not_skipped(vyre):
    wheels = write_wheel("good", {"k.so": native(80)}), write_wheel("bad", {"_C.so": b""})
    run = vyre("check", *wheels, "-t", "a100", "-f", "json")
    assert run.code == 3
    assert {each[0]: each[2] for each in verdicts(run)} == {"good": "ok", "bad": "unknown"}
    assert vyre("check", *wheels, "-t", "a100", "-f", "table", "--allow-unknown").code == 0
    assert vyre("check", *wheels, "-t", "a100", "--block", 32, "-f", "table").code == 3


def test_no_build_stands_in_for_one_whose_kernels_are_not_all_known(vyre):
    damaged = from_ptx("a", 90) + fatbin(entry(b"junk" * 40, 80))
    wheel = write_wheel("lib", {"a.so": damaged, "b.so": from_ptx("a", 75)})
    assert vyre("check", wheel, "-t", "a100", "--any").code == 3


EDITABLE = {
    "path": {"e.pth": "# a comment\n{src}\n"},
    "relative": {"e.pth": "\ufeff../src\r\n"},
    "finder": {
        "e.pth": "import __editable___e_finder; __editable___e_finder.install()",
        "__editable___e_finder.py": "MAPPING: dict[str, str] = {{'e': '{src}/e'}}",
    },
    "module": {
        "e.pth": "import _e_editable",
        "_e_editable.py": "MAPPING = {{'_C': '{src}/e/_C'}}",
    },
}


@pytest.mark.parametrize("kind", EDITABLE)
def test_an_editable_install_owns_the_files_that_it_leads_to(vyre, kind):
    write_files("src", {"e/_C.abi3.so": native(90), ".tox/other.so": native(80)})
    links = {
        n: text.format(src=Path("src").resolve()).encode() for n, text in EDITABLE[kind].items()
    }
    write_files("site", distribution("e", "1", links) | {"helper.so": from_ptx("fill", 75)})
    run = vyre("check", "site", "-t", "t4", "-f", "json")
    assert (run.code, verdicts(run)[1]) == (1, ("e", "t4", "blocked", None))
    assert [each["origin"] for each in run.results] == ["site/helper.so", "src/e/_C.abi3.so"]


def test_an_editable_install_whose_sources_are_gone_is_unknown(vyre):
    links = {name: text.format(src="/gone").encode() for name, text in EDITABLE["finder"].items()}
    write_files("site", distribution("e", "1", links | {"k.so": native(80)}))
    run = vyre("check", "site", "-t", "a100")
    assert run.code == 3 and "site/e.pth/e" in run.out


@pytest.mark.parametrize("has_finder", [True, False])
def test_an_editable_install_that_lacks_a_part_is_unknown(vyre, has_finder):
    write_files("src", {"a/k.so": native(80)})
    files = {"e.pth": b"import __editable___e_finder", "k.so": native(80)}
    if has_finder:
        mapping = {"a": str(Path("src/a").resolve()), "b": "/gone/b"}
        files["__editable___e_finder.py"] = f"MAPPING = {mapping}".encode()
    write_files("site", files)
    run = vyre("check", "site", "-t", "a100")
    missing = "b" if has_finder else "__editable___e_finder.py"
    assert run.code == 3 and f"site/e.pth/{missing}" in run.out


def test_a_pth_file_may_lead_back_or_nowhere(vyre):
    files = {"k.so": native(80), "self.pth": b".\n", "model.pth": b"\x80\x02\0src\n"}
    write_files("site", files)
    assert vyre("check", "site", "-t", "a100", "-f", "json").statuses == ["ok"]
    write_files("site", {"moved.pth": b"/no/such/folder\n" + b"x" * 5000})
    run = vyre("check", "site", "-t", "a100")
    assert run.code == 3 and "site/moved.pth/folder" in run.out


def test_builds_are_alike_whatever_the_hash_of_their_anonymous_namespace(vyre):
    symbol = "_ZN36_GLOBAL__N__{0}_4_k_cu_{0}1kEv"
    old, new = (symbol.format(digit * 8) for digit in "12")
    wheel = write_wheel("lib", {"a.so": from_ptx(old, 75, 80), "b.so": from_ptx(new, 80)})
    assert vyre("check", wheel, "-t", "t4", "--any").code == 0


def test_any_does_not_take_a_library_for_one_with_other_kernels(vyre):
    wheel = write_wheel("lib", {"sm75.so": native(75), "sm90.so": from_ptx("new", 90)})
    run = vyre("check", wheel, "-t", "t4,a100,h100", "--any", "-f", "json")
    assert [status for _, _, status, _ in verdicts(run)] == ["unknown", "blocked", "unknown"]


def test_a_build_that_partly_loads_or_is_excluded_gives_no_ok(vyre):
    partly = fatbin(entry(cubin("90"), 90)) + from_ptx("extra", 75)
    wheel = write_wheel("lib", {"a.so": native(90), "b.so": partly})
    assert vyre("check", wheel, "-t", "t4", "--any").code == 3
    assert vyre("check", wheel, "-t", "t4", "--any", "--exclude", "extra").code == 1
    assert vyre("check", wheel, "-t", "t4", "--any", "-k", "saxpy").code == 1


def test_any_applies_to_the_binaries_of_a_spec(check):
    write_files("lib", BUILDS)
    spec = 'targets = ["t4", "h100"]\nbinaries = ["lib/*.so"]'
    assert (check(spec).code, check(spec, "--any").code) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--file", "lib_cuda*"], ["lib_cuda11.so", "lib_cuda13.so"]),
        (["--file", "lib_new.so", "--file", "*11.so"], ["lib_cuda11.so", "lib_new.so"]),
        (["--file", "cuda1/*", "--exclude-file", "*13*"], ["lib_cuda11.so", "lib_new.so"]),
        (["--exclude-file", "cuda1.whl/cuda1/lib_new.so"], ["lib_cuda11.so", "lib_cuda13.so"]),
    ],
)
def test_files_are_chosen_by_glob(vyre, flags, names):
    wheel = write_wheel("cuda1", {f"cuda1/{name}": content for name, content in BUILDS.items()})
    checked = vyre("check", wheel, "-t", "t4", "-f", "json", *flags).results
    probed = vyre("probe", wheel, "-f", "json", *flags).json["images"]
    for found in checked, probed:
        assert sorted({Path(each["origin"]).name for each in found}) == names


@pytest.mark.parametrize("command", ["check", "probe"])
@pytest.mark.parametrize("flag", ["--file", "--exclude-file"])
def test_a_glob_that_matches_no_file_is_an_error(vyre, command, flag):
    run = vyre(command, write_wheel("pick", BUILDS), "-t", "t4", flag, "*.dll")
    assert run.code == 2
    assert f"{flag} `*.dll` matches no file" in run.err


def test_a_member_is_checked_by_the_path_that_vyre_prints(vyre):
    whole = vyre("check", write_wheel("pick", BUILDS), "-t", "t4", "-f", "json")
    alone = [vyre("check", r["origin"], "-t", "t4", "-f", "json").statuses for r in whole.results]
    assert (whole.statuses, alone) == (["ok", "ok", "unknown"], [["ok"], ["ok"], ["blocked"]])
    assert vyre("check", "pick.whl/gone.so", "-t", "t4").code == 2


def test_an_input_without_device_code_is_skipped_among_others_and_an_error_alone(vyre):
    pure, gpu = write_wheel("pure", {"a.py": b""}), write_wheel("gpu", {"k.so": native(80)})
    functions = fatbin(entry(b".version 7.0\n.target sm_75\n.func f() { ret; }\n", 75, PTX))
    write_files(".", {"cpu.so": builders.elf({".text": b"x"}), "empty.so": functions})
    Path("src.tgz").write_bytes(builders.tar({"a.c": b"x"}, gzip.compress))
    codeless = pure, "cpu.so", "empty.so", "src.tgz"
    run = vyre("check", *codeless, gpu, "-t", "a100", "-f", "json")
    assert (run.code, run.statuses) == (0, ["ok"])
    assert verdicts(run)[1:] == [(name, "a100", "skipped", None) for name in ("pure", "src.tgz")]
    assert all(path in run.err for path in codeless)
    assert vyre("check", pure, gpu, "-t", "a100", "-k", "saxpy", "--block", "32").code == 0
    for paths in [*([path] for path in codeless), codeless]:
        assert vyre("check", *paths, "-t", "a100").code == 2


def test_a_spec_whose_binary_has_no_device_code_is_never_skipped(vyre):
    write_files(".", {"cpu.so": builders.elf({".text": b"x"}), "k.so": native(80)})
    Path("a.toml").write_text('binaries = ["cpu.so"]')
    assert vyre("check", "a.toml", "k.so", "-t", "a100").code == 2


@pytest.mark.parametrize("command", ["check", "probe"])
@pytest.mark.parametrize(
    ("name", "content", "compiler"),
    [
        ("k.py", b"import triton\n\n@triton.jit\ndef k(): ...", "Triton"),
        ("jit.so", builders.elf({".dynstr": b"\0nvrtcCompileProgram\0"}), "NVRTC"),
    ],
    ids=["triton", "nvrtc"],
)
def test_kernels_that_are_compiled_at_run_time_are_noted(vyre, command, name, content, compiler):
    plain = write_wheel("plain", {"k.so": native(80), "a.py": b"x = 1"})
    run = vyre(
        command, write_wheel("jit", {"k.so": native(80), name: content}), plain, "-t", "a100"
    )
    assert run.code == 0
    assert f"compiled at run time are not checked: {compiler} in jit\n" in run.err


def test_a_python_file_is_searched_to_its_end(vyre):
    source = b"x = 1\n" * 20_000 + b"@triton.jit\n"
    files = {"p/k.py": source, "p/k.cubin": builders.cubin("80")}
    Path("p.whl").write_bytes(builders.wheel(builders.distribution("p", "1", files)))
    assert "Triton in p" in vyre("check", "p.whl", "-t", "a100").err


def test_vyre_in_the_environment_is_not_taken_to_compile_kernels(vyre):
    name = "vyre_cli/readers/binaries/runtime_compilers.py"
    files = {"k.so": native(80), name: (ROOT / name).read_bytes()}
    run = vyre("check", write_wheel("tool", files), "-t", "a100")
    assert run.code == 0 and "compiled at run time" not in run.err
