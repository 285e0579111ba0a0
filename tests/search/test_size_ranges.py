"""A launch's figures across a range of shared memory."""

from random import Random

import pytest

from tests.rules.support import entry, fleet, verdict
from vyre_cli.search import size_ranges
from vyre_cli.search.expansion import ExpandedLaunch
from vyre_cli.search.size_ranges import BlockSizes, with_sizes


@pytest.mark.parametrize("carveout", [None, 10])
def test_the_figures_at_each_size_are_those_of_that_launch(carveout):
    sizes = range(0, 48_001, 1000)
    launch = ExpandedLaunch(entry(carveout=carveout), *fleet(["a100"])[0], {}).first_launch()
    blocks = BlockSizes(launch, sizes)
    for size in Random(0).sample(sizes, len(sizes)):
        alone = verdict(dynamic_shared=size, carveout=carveout)
        assert blocks.measure(size) == (alone.blocks_per_sm, alone.occupancy), size


@pytest.mark.parametrize(("opt_in", "after"), [(100, 200), (70_000, 70_000), (None, None)])
def test_only_an_opt_in_to_the_launchs_own_size_follows_it(opt_in, after):
    config = with_sizes(entry(dynamic_shared=100, max_dynamic_shared=opt_in), (2, 3, 4, 200))
    assert (config.grid, config.dynamic_shared) == ((2, 3, 4), 200)
    assert config.max_dynamic_shared == after


def test_sizes_with_the_same_figures_are_computed_once(monkeypatch):
    sizes, computed = range(48_001), []
    launch = ExpandedLaunch(entry(block=512), *fleet(["a100"])[0], {}).first_launch()
    monkeypatch.setattr(size_ranges, "occupancy_of", computed.append)
    blocks = BlockSizes(launch, sizes)
    # Four blocks fit into 164 KiB while each has at most 41, of which 1 is the driver's.
    for size in sizes[::100]:
        assert blocks.measure(size).blocks_per_sm == (4 if size <= 40 * 1024 else 3)
    assert len(computed) <= 2 + len(sizes).bit_length()
