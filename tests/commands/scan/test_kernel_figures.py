"""What a scan knows of a kernel without a binary, and from the other files that it reads."""

import re
from pathlib import Path

import pytest

from tests.commands.scan.support import shown, site_of
from tests.integrations.projects import succeed, write
from tests.tools import TOOLS, present

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("nvcc")]

OPT_IN, REGISTERS = "shared-memory-opt-in", "register-budget-exceeded"
HEAVY = """
static __global__ void heavy(float *p, int n) {
    float a[96];
    _Pragma("unroll") for (int i = 0; i < 96; i++) a[i] = p[i];
    for (int k = 0; k < n; k++)
        _Pragma("unroll") for (int i = 0; i < 96; i++) a[i] = a[i] * a[(i + 1) % 96] + p[k];
    _Pragma("unroll") for (int i = 0; i < 96; i++) p[i] = a[i];
}
void f(float *p, int n) { heavy<<<1, 1024>>>(p, n); }
"""
TILED = """
__global__ void k(float *p) {
    __shared__ float tile[SIZE];
    extern __shared__ float row[];
    tile[threadIdx.x] = row[threadIdx.x] = p[0];
    __syncthreads();
    p[1] = row[0] + tile[(int)p[2]];
}
"""


def test_registers_are_those_that_the_build_would_give(vyre, nvcc):
    write("a.cu", HEAVY)
    log = succeed(nvcc, "-cubin", "-arch=sm_75", "-Xptxas=-v", "a.cu")
    (limit,) = site_of(vyre("scan", "a.cu", "-t", "t4", "-f", "json"), "heavy")["limits"]
    assert (limit["severity"], limit["rule"]) == ("error", REGISTERS)
    assert limit["values"]["num_regs"] == int(re.search(r"Used (\d+) registers", log)[1])
    assert vyre("scan", "a.cu", "-t", "t4", "--", "-maxrregcount", "64").code == 0


def test_a_kernel_that_the_binary_lacks_gets_its_figures_from_the_source(vyre, nvcc):
    write("a.cu", HEAVY)
    write("other.cu", "__global__ void other() {}")
    succeed(nvcc, "-cubin", "-arch=sm_75", "other.cu")
    run = vyre("scan", "a.cu", "-t", "t4", "-f", "json", "--binary", "other.cubin")
    assert shown(run, "heavy")[0][:2] == ("error", REGISTERS)
    assert not site_of(run, "heavy")["unknown"]


BOUNDED = "__global__ void __launch_bounds__(64) k() {}\n"
LAUNCH = "void f() { k<<<1, 128>>>(); }\n"
DECLARED = "__global__ void k();\n"
TEMPLATE = "template <int N> __global__ void __launch_bounds__(N) k() {}\n"


@pytest.mark.parametrize(
    ("sources", "reason"),
    [
        ([DECLARED + LAUNCH], "in no scanned file"),
        ([DECLARED + LAUNCH, BOUNDED, BOUNDED.replace("64", "512")], "different figures in"),
        (["void f(const void *k) { cudaLaunchKernel(k, 1, 128, 0, 0, 0); }"], "from a pointer"),
        (
            [
                "template <int N> __global__ void k();\nvoid f() { k<64><<<1, 128>>>(); }",
                f"{TEMPLATE}template __global__ void k<64>();",
            ],
            "another file instantiates",
        ),
    ],
)
def test_a_site_is_unknown_without_its_kernels_launch_bounds(vyre, sources, reason):
    for number, source in enumerate(sources):
        write(f"{number}.cu", source)
    run = vyre("scan", ".", "-t", "t4", "-f", "json", "--", "-rdc=true")
    (site,) = run.json["sites"]
    assert run.code == 3 and reason in site["reason"]


def test_a_commit_to_a_launch_is_held_against_its_kernel_in_another_file(vyre):
    write("a.cu", DECLARED + LAUNCH)
    write("k.cu", BOUNDED)
    write("vyre.toml", "[scan]\nfiles = ['*.cu']")
    assert vyre("scan", "--changed", "--allow-unknown", "a.cu", "-t", "t4").code == 1


def test_a_binary_stands_for_a_kernels_source_on_the_gpus_that_load_it(vyre, nvcc):
    write("a.cu", DECLARED + LAUNCH.replace("128", "64"))
    write("k.cu", BOUNDED)
    succeed(nvcc, "-cubin", "-arch=sm_90", "k.cu")
    scan = "scan", "a.cu", "--binary", "k.cubin", "-f", "text", "-t"
    assert vyre(*scan, "h100").code == 0
    run = vyre(*scan, "t4,h100")
    assert run.code == 3 and "can't load on t4" in run.out


def test_a_kernel_that_one_architecture_lacks_is_unknown_where_it_is_reached(vyre):
    source = """
    #if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ != 900
    __global__ void __launch_bounds__(256) k() {}
    void f() {
        cudaDeviceProp gpu;
        cudaGetDeviceProperties(&gpu, 0);
        if (gpu.major < NEWEST) k<<<1, 128>>>();
    }
    #endif
    """
    write("a.cu", source)
    scan = "scan", "a.cu", "-t", "t4,h100"
    assert vyre(*scan, "--", "-DNEWEST=9").code == 0
    run = vyre(*scan, "--", "-DNEWEST=10")
    assert run.code == 3 and "for sm_90, a.cu lacks a kernel" in run.err
    write("vyre.toml", "exclude = [{ kernel = 'k', targets = ['h100'] }]\n[scan]\nfiles = ['a.cu']")
    assert vyre(*scan, "--", "-DNEWEST=10").code == 0


def test_a_gpu_that_the_build_has_no_code_for_gets_its_own_registers(vyre):
    write("a.cu", HEAVY)
    run = vyre("scan", "a.cu", "-t", "t4", "-f", "json", "--", "-arch=sm_90")
    assert shown(run, "heavy")[0][:2] == ("error", REGISTERS)


def test_a_gpu_that_nvcc_dropped_is_unknown_only_in_a_close_call(vyre):
    write("a.cu", f"{HEAVY}__global__ void light() {{}}\nvoid g() {{ light<<<1, 1024>>>(); }}")
    run = vyre("scan", "a.cu", "-t", "v100", "-f", "json")
    assert [site["kernel"] for site in run.json["sites"] if site["unknown"]] == ["heavy"]
    assert run.code == 3 and "this nvcc starts at sm_75" in run.err


def test_each_of_two_kernels_at_one_site_has_its_own_required_cluster(vyre):
    source = """
    __global__ void paired() {}
    __global__ void plain() {}
    void f(bool pairs) {
        cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterWidth, 2);
        cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterHeight, 1);
        cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterDepth, 1);
        cudaLaunchKernel((void *)(pairs ? paired : plain), 3, 32, 0, 0, 0);
        cudaLaunchKernel((void *)(pairs ? plain : paired), 3, 32, 0, 0, 0);
    }
    """
    write("a.cu", source)
    sites = vyre("scan", "a.cu", "-t", "h100", "-f", "json").json["sites"]
    failing = [s["kernel"] for s in sites if any(e["severity"] == "error" for e in s["limits"])]
    assert failing == ["paired", "paired"]


def test_each_gpu_gets_the_figures_of_its_architecture(vyre):
    source = """
    #if __CUDA_ARCH__ >= 800
    #define MOST 512
    #else
    #define MOST 128
    #endif
    __global__ void __launch_bounds__(MOST) k(float *p) { p[0] = 0; }
    void f(float *p, int cols) { k<<<1, min(cols, 1024)>>>(p); }
    """
    write("a.cu", source)
    run = vyre("scan", "a.cu", "-t", "t4,a100", "-f", "json")
    assert [limit[2:] for limit in shown(run, "k")] == [
        (["t4"], {"cols": 129}),
        (["a100"], {"cols": 513}),
    ]


def test_a_kernel_and_its_opt_in_may_be_in_other_files(vyre):
    write("kernel.cu", TILED.replace("SIZE", "1024"))
    declared = "__global__ void k(float *);\n"
    write("launch.cu", declared + "void f(float *p, int n) { k<<<1, 32, n * 4>>>(p); }")
    call = "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000)"
    write("setup.cu", f"{declared}void setup() {{ {call}; }}")

    def find_first(*paths):
        run = vyre("scan", "launch.cu", *paths, "-t", "a100", "-f", "json")
        return shown(run, "k")[0][1::2], run.code == 3

    assert find_first() == ((OPT_IN, {"n": 12288 + 1}), True)
    assert find_first("kernel.cu") == ((OPT_IN, {"n": 12288 - 1024 + 1}), False)
    assert find_first("kernel.cu", "setup.cu") == ((OPT_IN, {"n": 15000 + 1}), False)
    # Without the other files, as in a commit of this one, a missing opt-in is no error.
    assert vyre("scan", "launch.cu", "-t", "a100", "--bound", "n=15000").code == 3
    write(
        "whole.cu", Path("kernel.cu").read_text() + "void f(float *p) { k<<<1, 32, 50000>>>(p); }"
    )
    write("vyre.toml", "[scan]\nfiles = ['whole.cu', 'setup.cu']")
    assert vyre("scan", "--changed", "whole.cu", "-t", "a100").code == 0
    # A file with a kernel of the same name is another program.
    write("other.cu", Path("kernel.cu").read_text() + f"void setup() {{ {call}; }}")
    assert vyre("scan", "whole.cu", "other.cu", "-t", "a100").code == 1


def test_an_opt_in_that_another_file_is_refused_is_an_error_unless_it_may_fall_back(vyre):
    kernels = "__global__ void plain(), flagged(), asked(), passed();\n"
    launches = """
    extern bool is_roomy;
    bool opt_in();
    void a() { plain<<<1, 32>>>(); }
    void b() { if (is_roomy) flagged<<<1, 32, 70000>>>(); else flagged<<<1, 32>>>(); }
    void c() { if (opt_in()) asked<<<1, 32, 70000>>>(); else asked<<<1, 32>>>(); }
    void d(bool is_wide) { if (is_wide) passed<<<1, 32, 70000>>>(); else passed<<<1, 32>>>(); }
    """
    setup = """
    #define OPT_IN(k) cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 70000)
    bool is_roomy;
    bool opt_in() { return OPT_IN(asked) == cudaSuccess; }
    void setup() { OPT_IN(plain); OPT_IN(passed); is_roomy = OPT_IN(flagged) == cudaSuccess; }
    """
    write("a.cu", kernels.replace("(), ", "() {} __global__ void ").replace(";", " {}") + launches)
    write("b.cu", kernels + setup)
    sites = vyre("scan", ".", "-t", "t4,a100", "-f", "json").json["sites"]
    errors = {s["kernel"] for s in sites for each in s["limits"] if each["severity"] == "error"}
    assert errors == {"plain", "passed"}
    assert {site["kernel"] for site in sites if site["unknown"]} == {"flagged", "asked"}


def test_one_flag_finds_pytorchs_headers(vyre, monkeypatch):
    source = """
    #include <c10/cuda/CUDAException.h>
    #include <cublas_v2.h>
    #include <Python.h>
    static __global__ void k() {}
    void TORCH_EXTENSION_NAME(int cols) {
        k<<<1, 32, cols * 4>>>();
        C10_CUDA_KERNEL_LAUNCH_CHECK();
    }
    """
    write("a.cu", source)
    assert "--torch adds" in vyre("scan", "a.cu", "-t", "t4").err
    monkeypatch.setenv("VYRE_PYTHON", str(present(TOOLS / "torch" / "bin" / "python")))
    run = vyre("scan", "a.cu", "-t", "t4", "-f", "json", "--torch")
    assert shown(run, "k")[0][1::2] == (OPT_IN, {"cols": 12289})


def test_an_intrinsic_that_needs_optimization_still_compiles(vyre):
    write(
        "a.cu",
        """
        __global__ void __launch_bounds__(128) dot(int *p) { p[0] = __dp4a(p[1], p[2], p[3]); }
        void f(int *p) { dot<<<1, 256>>>(p); }
        """,
    )
    (limit,) = site_of(vyre("scan", "a.cu", "-t", "t4", "-f", "json"), "dot")["limits"]
    assert (limit["severity"], limit["rule"]) == ("error", "block-exceeds-kernel-max")


def test_device_code_that_doesnt_compile_for_a_gpu_is_told_once(vyre):
    write(
        "a.cu",
        """
        #if __CUDA_ARCH__ == 900
        #error not for Hopper
        #endif
        __global__ void k() {}
        void one(int n) { k<<<1, n>>>(); }
        void two(int n) { k<<<2, n>>>(); }
        """,
    )
    run = vyre("scan", "a.cu", "-t", "t4,h100", "-f", "text")
    assert run.code == 3 and run.out.count("figures can't be read for sm_90\n") == 2
    assert (run.out + run.err).count("a.cu doesn't compile") == 1 and "Hopper" in run.err


@pytest.mark.parametrize("value", ["1", "elsewhere()"])
def test_a_relocatable_template_has_its_static_shared_memory(vyre, value):
    write(
        "a.cu",
        f"""
        __device__ float elsewhere();
        template <int N> __global__ void k(float *out) {{
            __shared__ float tile[N];
            tile[threadIdx.x] = *out + {value};
            __syncthreads();
            *out = tile[(int)out[1]];
        }}
        void launch(float *out, int n) {{ k<4096><<<1, 32, n>>>(out); }}
        """,
    )
    run = vyre("scan", "a.cu", "-t", "t4", "--bound", "n=40000", "-f", "text", "--", "-rdc", "true")
    assert f"fails from n = {49152 - 4 * 4096 + 1}:" in run.out
