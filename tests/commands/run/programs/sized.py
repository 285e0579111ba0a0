"""A program of one size, on the driver API: sized.py MODE SIZE. It starts faster than PyTorch."""

import ctypes
import json
import os
import subprocess
import sys
import time
from pathlib import Path

MIB, MAX_DYNAMIC_SHARED = 2**20, 8
PTX = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n"
mode, size = sys.argv[1], int(sys.argv[2])
cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel = (ctypes.c_void_p() for _ in range(3))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), PTX)
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k")
arguments = [1, 32, 1, 1, 0, None, None, None]


def allocate(count):
    address = ctypes.c_void_p()
    failed = cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(count))  # allocate
    return None if failed else address


def count_free():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    return free.value // MIB


if (mode == "only-small" and size > 5) or (mode == "only-large" and size < 4):
    sys.exit()
cuda.cuLaunchKernel(kernel, 1, 1, *arguments)
print("the program's own line")
if mode == "limits":
    if not allocate(size * MIB):
        sys.exit("no memory")
    cuda.cuLaunchKernel(kernel, 1, size * 64, *arguments)  # rows
if mode == "allocate":
    sys.exit(not allocate(size * MIB))
if mode.startswith("halve"):
    while not allocate(size * MIB):
        size //= 2
    sys.exit(mode == "halve-and-fail")
if mode == "window":
    cuda.cuLaunchKernel(kernel, 1, 70000 if 50 <= size < 100 else 1, *arguments)
if mode == "ignored":
    cuda.cuLaunchKernel(kernel, 1, size, *arguments)  # vyre: ignore[grid-axis-exceeded]
if mode == "fall-back":
    is_refused = cuda.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED, size * 1024)
    cuda.cuLaunchKernel(
        kernel, 1, 1, 1, 32, 1, 1, 0 if is_refused else size * 1024, None, None, None
    )
if mode == "wrap":
    cuda.cuLaunchKernel(kernel, size * 3_000_000 % 2**32 // 256, 1, *arguments)
if mode == "wrap-to-zero":
    cuda.cuLaunchKernel(kernel, size * 2**26 % 2**32 // 256, 1, *arguments)
if mode == "raise" and size > 20:
    raise ValueError(f"{size} is over the table's 20 rows")  # raise
if mode == "flaky" and size == 8 and not Path("seen").exists():
    Path("seen").touch()
    os.abort()
if mode == "cached" and not Path(f"cache{size}").exists():
    Path(f"cache{size}").touch()
    cuda.cuLaunchKernel(kernel, 1, size, *arguments)
if mode == "loses-a-child" and size > 5:
    subprocess.call([sys.executable, __file__, "killed", "0"])
if mode == "reads" and size > 5:
    address, count = allocate(4), ctypes.c_int()
    cuda.cuLaunchKernel(kernel, 1, 1, *arguments)
    cuda.cuMemcpyDtoH_v2(ctypes.byref(count), address, ctypes.c_size_t(4))  # read
if mode == "killed":
    os.kill(os.getpid(), 9)
if mode == "slow" and size > 4:
    time.sleep(100)
if mode == "greedy" and size > 4:
    held = b"x" * 300 * MIB
    time.sleep(100)
if mode == "small":
    before = count_free()
    addresses = [allocate(size) for _ in range(1000)]
    during = count_free()
    for address in addresses:
        cuda.cuMemFree_v2(address)
    print(json.dumps([before - during, before - count_free()]))
if mode == "beside":  # which holds a context, and allocates nothing
    sys.exit(subprocess.call([sys.executable, __file__, "allocate", str(size)]))
if mode in ("together", "in-turn"):
    child = [sys.executable, __file__, "allocate", str(size)]
    if mode == "together":
        allocate(size * MIB)
    sys.exit(subprocess.call(child) or subprocess.call(child))
