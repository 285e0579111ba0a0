"""The launches of a work plan, against dealing out its items one wave at a time."""

from itertools import product

import pytest

from tests.rules.support import entry, fleet, found
from vyre_cli.analysis.terms import least, most
from vyre_cli.model.work import Work
from vyre_cli.search.expansion import ExpandedLaunch


def expand(target="a100", **keys):
    return ExpandedLaunch(entry(**keys), *fleet([target])[0], {})


def deal(items, threads, most_blocks):
    while min(items, threads, most_blocks) > 0:
        yield min(-(-items // threads), most_blocks)
        items -= threads * most_blocks


def test_a_plan_has_each_size_of_wave_once_and_shows_the_first():
    for items, threads, most_blocks in product(range(-1, 12), range(4), range(4)):
        work = Work(items=items, max_blocks_per_launch=most_blocks, bytes_per_item=3)
        whole, waves = expand(block=threads, work=work), list(deal(items, threads, most_blocks))
        assert [case.launch.grid[0] for case in whole.cases[1:]] == list(dict.fromkeys(waves))
        assert whole.first_launch().grid == (waves[0] if waves else 1, 1, 1)
        assert whole.cases[0].launch.block.dynamic_shared == 0
        plan = whole.plan()
        assert (plan.launches, plan.storage_bytes) == (len(waves), 3 * max(items, 0))


def test_without_a_size_of_memory_a_plan_is_unknown_unless_it_stores_nothing():
    budget = expand("sm_80", work=Work(items=1)).cases[0].launch.workload.budget_bytes
    assert least(budget) == 0 and most(budget) > 2**64


@pytest.mark.parametrize(("size", "rules"), [(0, []), (1, ["storage-reserve-failed?"])])
def test_storage_is_held_against_the_memory_that_is_not_known(size, rules):
    assert found("sm_80", work=Work(items=1, bytes_per_item=size)) == rules
