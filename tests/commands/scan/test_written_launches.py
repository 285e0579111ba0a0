"""Launches that a file's text has, and that the compiled code of a scan lacks."""

from pathlib import Path

import pytest

from tests.commands.scan.support import shown
from tests.integrations.projects import write
from vyre_cli.commands.scan.written_launches import list_written_launches

KERNEL = "__global__ void k(float *p) { p[0] = 0; }\n"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("f();\nk\n<<<1,\n32>>>\n(p);\ng();", [(3, 2, 5)]),
        ("f();\r\ncuLaunchKernel(k,\r\n1);\r\n", [(2, 2, 3)]),
        ("DISPATCH(t, [&] {\n  f();\n  k<<<1, 1>>>();\n});", [(3, 1, 4)]),
        ('c = \'"\'; k<<<1, 1>>>(); s = "";', [(1, 1, 1)]),
        ("n = 1'000; k<<<1, 1>>>(); m = 2'000;", [(1, 1, 1)]),
        ("// k<<<1, 1>>>();\n/* k<<<1,\n1>>>(); */", []),
        ('s = R"x(\nk<<<1, 1>>>();\n)x";', []),
        ("#define GO \\\n  k<<<1, 1>>>()\n", []),
        ("<<<<<<< HEAD\nfriend S &operator<<<T>(S &, T);", []),
    ],
)
def test_a_launch_is_found_with_its_statement(text, found):
    Path("a.cu").write_bytes(text.encode())
    launches = list_written_launches("a.cu")
    assert [(line, lines[0], lines[-1]) for line, lines in launches] == found


def test_a_folders_cpp_file_with_a_launch_is_unknown(vyre, compiler):
    write("host.cpp", "void f() {\n  k<<<1, 2048>>>();\n}")
    write("idle.cuh", "void g() { k<<<1, 2048>>>(); }")
    Path("idioms.cu").unlink()
    words = "-t", "t4", "--exclude", "k_*"
    run = vyre("scan", ".", *words)
    assert run.code == 3
    assert run.out.startswith("host.cpp:2: unknown: not read: only a folder's .cu files")
    assert "or header): idle.cuh:1\n" in run.err
    assert vyre("scan", "limits.cu", *words).code == 0


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
def test_a_kernels_own_launch_is_unknown_and_an_inactive_one_is_named(vyre):
    write("a.cu", KERNEL + "#ifdef WIDE\nvoid f(float *p) { k<<<1, 2048>>>(p); }\n#endif\n")
    write("child.h", "__global__ void parent(float *p) { k<<<1, 2048>>>(p); }")
    write("b.cu", KERNEL + '#include "child.h"\nvoid g(float *p) { parent<<<1, 1>>>(p); }')
    run = vyre("scan", "a.cu", "b.cu", "-t", "t4", "--", "-rdc=true")
    assert run.code == 3
    assert run.out.startswith("child.h:1: unknown: not read: a kernel makes this launch")
    assert "or header): a.cu:3\n" in run.err


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
def test_an_opt_in_in_a_file_that_is_not_compiled_is_not_missing(vyre):
    launch = "void f(float *p) { k<<<1, 32, 60000>>>(p); own<<<1, 32, 60000>>>(); }"
    write("src/a.cu", KERNEL + "static __global__ void own() {}\n" + launch)
    write("src/main.cpp", "void setup() { cudaFuncSetAttribute(k, ATTRIBUTE, 60000); }")
    run = vyre("scan", "src", "-t", "a100", "-f", "json")
    assert [shown(run, kernel)[0][0] for kernel in ("k", "own")] == ["warning", "error"]
    assert vyre("scan", "src", "-t", "a100", "--exclude", "own").code == 3


def test_a_file_that_cannot_be_read_is_an_error_beside_the_findings(vyre, compiler):
    Path("host.cpp").write_bytes("void f() { k<<<1, 2048>>>(); }".encode("utf-16")[:-1])
    Path("idioms.cu").unlink()
    run = vyre("scan", ".", "-t", "t4")
    assert (run.code, run.err.count("host.cpp: error: truncated or damaged")) == (2, 1)
    assert "k_always" in run.out
