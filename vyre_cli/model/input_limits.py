"""The limits on input sizes. docs/limits.md states each one."""

from typing import NamedTuple

from vyre_cli.model.errors import InputError
from vyre_cli.model.location import Location

MIB = 1 << 20
GIB = 1 << 30
RATIO_FROM = 64 * MIB


class Limit(NamedTuple):
    what: str
    most: int

    def enforce(self, amount: int, location: Location | None = None) -> None:
        if amount > self.most:
            raise InputError(f"{self.what}: {amount} is past the limit of {self.most}", location)


IMAGE_BYTES = Limit("decompressed bytes of one image", 512 * MIB)
EXPANDED_BYTES = Limit("decompressed bytes of all images in one file", 128 * GIB)
MEMBER_BYTES = Limit("decompressed bytes of one archive member", 8 * GIB)
ARCHIVE_BYTES = Limit("decompressed bytes of the archives of one input", 32 * GIB)
RATIO = Limit("compression ratio of anything over 64 MiB", 200)
ARCHIVE_DEPTH = Limit("archives inside archives", 3)
ARCHIVE_MEMBERS = Limit("members of one archive", 500_000)
SECTIONS = Limit("sections in one file or cubin", 1_000_000)
IMAGES = Limit("images in one file", 500_000)
KERNELS = Limit("kernels in one image", 200_000)
NAME_BYTES = Limit("bytes in one symbol", 65_536)
TOML_BYTES = Limit("bytes in a spec or device file", 32 * MIB)
TABLE_BYTES = Limit("bytes in a work table", 2 * GIB)
FORMULA_CHARACTERS = Limit("characters in a formula", 2_000)
FORMULA_DEPTH = Limit("levels of nesting in a formula", 100)
NUMBER_BITS = Limit("bits in a number", 256)
VARS = Limit("vars in one launch", 32)
PATTERN_WILDCARDS = Limit("wildcards and captures in a kernel pattern", 100)
PTXAS_SECONDS = Limit("seconds for one run of ptxas", 120)
LOG_KERNELS = Limit("kernels compiled in one build log", 1_000_000)
LOG_BUILDS = Limit("builds of one kernel that differ, in one build log", 1_000)
TRACE_BYTES = Limit("decompressed bytes of one trace", 128 * GIB)
TRACE_ITEM = Limit("characters in one line or JSON event of a trace", 16 * MIB)
TRACE_LAUNCHES = Limit("distinct launches in one trace", 200_000)
RUN_LAUNCHES = Limit("distinct launches in one run", 200_000)
MOST_GPUS = 64  # that `run` poses as
TRACE_NAMES = Limit("characters in the distinct kernel names of one trace", 256 * MIB)
TRACE_DEVICES = Limit("devices in one trace", 4_096)
COMPILE_COMMANDS_BYTES = Limit("bytes in a compile_commands.json or a scan's baseline", 512 * MIB)
OPTION_FILE_DEPTH = Limit("files of nvcc's options that name one another", 10)
NVCC_SECONDS = Limit("seconds for one run of nvcc", 1_800)
DUMP_BYTES = Limit("bytes in the compiler's dump of one file", 2 * GIB)
SCAN_CALL_DEPTH = Limit("nested calls that a scan inlines", 100)
SCAN_STEPS = Limit("statements that a scan runs from one function", 3_000_000)
SCAN_HELPER_STEPS = Limit("statements that a scan runs in a call that launches nothing", 50_000)
SCAN_REPEATED_STEPS = Limit("statements that a scan runs in all calls of one function", 200_000)
SCAN_REREAD_STEPS = Limit(
    "statements in an exported function that a scan reads for each caller", 500_000
)
SCAN_LOOP_TURNS = Limit("turns of a loop that a scan runs one by one", 70)
SCAN_CONDITIONS = Limit("steps that a scan takes to combine one function's paths", 3_000_000)
SCAN_SECONDS = Limit("CPU seconds that a scan spends reading one file's dump", 120)


def enforce_ratio(size: int, packed_size: int) -> None:
    if size > RATIO_FROM:
        RATIO.enforce(size // max(packed_size, 1))
