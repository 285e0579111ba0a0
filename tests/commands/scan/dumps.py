"""The stored dumps of sources/. `python -m tests.commands.scan.dumps [NAME]` makes them again.

They hold only our own functions, and the lines in which nvcc registers our kernels. The object
files keep their symbols and data, and their code is blanked.
"""

import gzip
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import FIXTURES
from tests.tools import TOOLS, present, tool
from vyre_cli.commands.scan.hostcode.compiler import compile_host_code, make_command
from vyre_cli.commands.scan.hostcode.dump import VIRTUAL_LINE, Dump
from vyre_cli.commands.scan.hostcode.unions import UNION_LINE
from vyre_cli.commands.scan.records import CompileJob
from vyre_cli.readers.binaries.elf import FLAGS, Elf
from vyre_cli.readers.files import in_memory

SOURCES = Path(__file__).with_name("sources")
STORED = FIXTURES / "scan"
COMPILERS = ("gcc9", "gcc12", "gcc14")
FILES = [*(("idioms", gcc) for gcc in COMPILERS), ("limits", "gcc12"), ("effects", "gcc12")]
HERE = "@SOURCES@"  # stands for the folder of the sources
_CODE = 4


def find_gcc(name):
    """GCC 12 stands for the system's, whichever that is. The others come from `make compilers`."""
    if name == "gcc12":
        return shutil.which("g++")
    return str(present(TOOLS / name / "bin" / "x86_64-conda-linux-gnu-g++"))


def read_dump(name, gcc="gcc12"):
    return gzip.decompress((STORED / f"{name}.{gcc}.dump.gz").read_bytes()).decode()


def read_object(name, gcc="gcc12"):
    return gzip.decompress((STORED / f"{name}.{gcc}.o.gz").read_bytes())


def trim_dump(text):
    dump = Dump(text)
    own = [
        function
        for function in dump.functions.values()
        if function.path.startswith(str(SOURCES)) and "__device_stub" not in function.symbol
    ]
    parts = [f";; Function {f.name} ({f.symbol}, funcdef_no=0){f.text}" for f in own]
    parts += (
        f'__cudaRegisterFunctionD.0 (0, {host}D.0, 0, "{device}");\n'
        for host, device in dump.kernels.items()
    )
    fields = set(re.findall(r"[.>](\w+)D\.", "".join(parts)))
    unions = UNION_LINE.finditer(text)
    parts += (f"{u[0]}\n" for u in unions if len(fields & {*re.split("[ ,]", u[1])}) > 1)
    virtuals = VIRTUAL_LINE.finditer(text)
    parts += (f"{v[0]}\n" for v in virtuals if f"struct {v[1]}D." in "".join(f.text for f in own))
    text = "".join(parts).replace(str(SOURCES), HERE)
    return re.sub(r"\[/[^\[\]\n]*:\d+:\d+[^\[\]\n]*\] ?", "", text)


def blank_code(content):
    elf, blanked = Elf(in_memory(content)), bytearray(content)
    for span in (elf.span(section) for section in elf.sections if section[FLAGS] & _CODE):
        blanked[span.offset : span.offset + span.size] = bytes(span.size)
    return bytes(blanked)


if __name__ == "__main__":
    os.environ["VYRE_NVCC"] = str(tool("nvcc"))
    STORED.mkdir(exist_ok=True)
    for name, gcc in (each for each in FILES if each[0] in (sys.argv[1:] or each)):
        job = CompileJob(str(SOURCES / f"{name}.cu"), ("-ccbin", find_gcc(gcc)), str(SOURCES))
        with tempfile.TemporaryDirectory() as scratch:
            output = compile_host_code(make_command(job), scratch)
            dump = trim_dump(Path(output.dump).read_text()).encode()
            host_object = blank_code(Path(output.host_object).read_bytes())
        for ending, content in ("dump", dump), ("o", host_object):
            (STORED / f"{name}.{gcc}.{ending}.gz").write_bytes(gzip.compress(content, mtime=0))
