"""Adding the tests of a run to a report."""

from vyre_cli.model.pytest_cases import PytestCase
from vyre_cli.model.result import Report
from vyre_cli.programs.record import RunRecord

_CPU_WITH_ITSELF = (
    "a test that passes here compares the CPU with itself, which says nothing of the GPU's results"
)


def add_tests(report: Report, record: RunRecord) -> None:
    """Add a run's tests, with those that only their calls tell of: the plug-in may be kept out."""
    target, ending = record.device.target, record.ending
    cases = {case.name: case for case in record.tests}
    named = [*(call.result.source.test for call in record.calls), *(r.test for r in record.reads)]
    has_passed = not (ending.exit_code or ending.timed_out or ending.interrupted)
    for name in filter(None, named):
        cases.setdefault(name, PytestCase(name, target, "passed" if has_passed else "untold"))
    report.tests += cases.values()
    computes = record.has_cpu_values
    if cases and computes and _CPU_WITH_ITSELF not in report.notices:
        report.notices.append(_CPU_WITH_ITSELF)
