"""Where one rule is broken for sure in one way and perhaps in another, the error is reported."""

import pytest

from tests.rules.support import found, verdict
from vyre_cli.model.work import Work

UNREAD = {"constant": lambda name: None}


def test_of_two_axes():
    launch = {"grid": (1, "1 + constant('c')", "n"), "vars": {"n": (1, 70_000)}}
    (finding,) = (f for f in verdict(**launch, **UNREAD).findings if "axis" in f.rule)
    assert (finding.severity, finding.values["axis"]) == ("error", "z")


@pytest.mark.parametrize("blocks", [1, 2])
def test_of_two_waves(blocks):
    work = Work(items=3 * 128, max_blocks_per_launch=2)
    shared = f"10**6 if grid_x == {blocks} else constant('c')"
    assert "shared-memory-exceeded" in found(work=work, dynamic_shared=shared, **UNREAD)
