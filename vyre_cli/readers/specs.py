"""Specs: finding one, and its top-level keys."""

import os

from vyre_cli.analysis.versions import parse_driver
from vyre_cli.model.errors import InputError
from vyre_cli.model.location import LocatedText, Location
from vyre_cli.model.request import Exclusion
from vyre_cli.model.spec import SPEC_NAME, ScanSettings, Spec
from vyre_cli.readers.files import relative_path
from vyre_cli.readers.spec_errors import ErrorLog, SpecError, SpecSection
from vyre_cli.readers.spec_launches import SPEC_KEYS, LaunchReader, ignored_rules, kernel_pattern
from vyre_cli.readers.spec_variables import Overrides
from vyre_cli.readers.toml_document import flag, read_document, text


def find_spec_in(folder: str) -> str | None:
    """Find a folder's vyre.toml, or else its pyproject.toml with [tool.vyre]."""
    names = SPEC_NAME, "pyproject.toml"
    spec, project = (relative_path(os.path.join(folder, name)) for name in names)
    if os.path.lexists(spec):
        return spec
    if os.path.isfile(project) and "vyre" in read_document(project).section("tool").data:
        return project
    return None


def nearest_spec() -> str | None:
    """Find the spec of this folder, or of the nearest one above that has a spec."""
    folder, below = os.getcwd(), ""
    while folder != below:
        if spec := find_spec_in(folder):
            return spec
        folder, below = os.path.dirname(folder), folder
    return None


def read_spec(path: str, overrides: Overrides | None = None) -> Spec:
    """Read a spec. If it has errors, the `SpecError` that is raised holds them all."""
    document = read_document(path)
    if "tool" in document.data or os.path.basename(path) == "pyproject.toml":
        if "vyre" not in document.section("tool").data:
            raise InputError("has no [tool.vyre]", Location(path))
        document = document.section("tool").section("vyre")
    if "device" in document.data:
        raise InputError(f"is a device file, not a spec: give it as `-t {path}`", Location(path))
    document.check_version()
    errors = ErrorLog()
    top = SpecSection(document.data, document.location, errors).only(SPEC_KEYS)
    reader = LaunchReader(top, overrides or {})
    spec = Spec(
        location=top.location,
        targets=top.names("targets"),
        driver=top.get("driver", lambda value: parse_driver(text(value)), None),
        binaries=top.names("binaries"),
        sources=top.names("sources"),
        exclude=tuple(_exclusion(*item, errors) for item in top.items("exclude")),
        ignore=ignored_rules(top),
        load_check=top.get("load_check", flag, None),
        scan=_read_scan(top),
        definitions=tuple(
            LocatedText(name, top.location.at(table, name))
            for table in ("vars", "let")
            if isinstance(names := top.data.get(table), dict)
            for name in names
        ),
        launches=tuple(reader.read_launch(*item, errors) for item in top.items("launch")),
    )
    if errors:
        raise SpecError(errors, spec)
    return spec


def _read_scan(top: SpecSection) -> ScanSettings | None:
    if "scan" not in top.data:
        return None
    from vyre_cli.readers.scan_settings import read_scan_settings

    return read_scan_settings(top.section("scan"))


def _exclusion(value: object, location: Location, errors: ErrorLog) -> Exclusion:
    section = SpecSection(value if isinstance(value, dict) else {"kernel": value}, location, errors)
    section.only(("kernel", "targets"))
    return Exclusion(section.require("kernel", kernel_pattern, "?"), section.names("targets"))
