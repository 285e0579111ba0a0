import pytest

from vyre_cli.search.space import size


@pytest.mark.parametrize("values", [range(1), range(3, 9), range(2, 20, 5), (1, 4, 9)], ids=str)
def test_a_var_has_as_many_values_as_python_counts(values):
    assert size(values) == len(values)


def test_a_range_may_be_longer_than_python_counts():
    assert size(range(2**70)) == 2**70
