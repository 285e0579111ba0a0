"""The report of `vyre scan`."""

from vyre_cli.commands.scan.records import LaunchLimit, ScannedSite, is_active, is_unknown
from vyre_cli.model.device import Device
from vyre_cli.model.result import Report


class ScanReport(Report):
    """Every launch site that a scan read. It has no `results`, since a scan gives no verdicts."""

    def __init__(self, *, strict: bool = False, allow_unknown: bool = False) -> None:
        super().__init__(strict=strict, allow_unknown=allow_unknown)
        self.sites: list[ScannedSite] = []
        self.unreached: list[tuple[str, str]] = []  # each kernel that no site launches, by file
        self.left_out: list[str] = []  # the files of a database that are not compiled as CUDA
        self.functions: list[str] = []  # the symbols of those that were followed into other files
        self.needs_unchanged_files = False  # under --changed
        self.has_stale_settings = False  # a pattern of the spec matches no input: a warning
        self.files = 0
        self.compiles = 0  # a database may compile a file in several ways
        self.devices: list[Device] = []

    def has_content(self) -> bool:
        return bool(self.sites)

    def is_failure(self, limit: LaunchLimit) -> bool:
        failing = ("error", "warning") if self.strict else ("error",)
        return is_active(limit) and limit.severity in failing

    def exit_code(self) -> int:
        fails = any(self.is_failure(limit) for site in self.sites for limit in site.limits)
        fails = fails or (self.strict and self.has_stale_settings)
        is_open = not self.allow_unknown and any(map(is_unknown, self.sites))
        return 2 if self.errors else 1 if fails else 3 if is_open else 0
