"""The ways out of a basic block, and when each is taken."""

from collections.abc import Iterator

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.conditions import ALWAYS, NEVER, Condition
from vyre_cli.commands.scan.hostcode.dump import BasicBlock, HostFunction
from vyre_cli.commands.scan.hostcode.statements import Statement
from vyre_cli.commands.scan.hostcode.values import HostValue

Branches = dict[int, Condition]  # by the block that each leads to


def list_if_branches(algebra: Algebra, block: BasicBlock, when: Condition) -> Branches:
    return {
        target: when if "TRUE_VALUE" in flags else algebra.conditions.negate(when)
        for target, flags in block.successors.items()
    }


def list_switch_branches(
    algebra: Algebra, function: HostFunction, switch: Statement, index: HostValue
) -> Branches:
    targets = dict.fromkeys(function.labels.get(label, 0) for *_, label in switch.detail)
    return {each: find_switch_branch(algebra, function, switch, index, each) for each in targets}


def find_switch_branch(
    algebra: Algebra, function: HostFunction, switch: Statement, index: HostValue, target: int
) -> Condition:
    """Return when a switch goes to one block. Only `default` makes the tests of the other cases."""

    def test(low: int, high: int) -> Condition:
        if low == high:
            return algebra.compare("==", index, low)
        below = algebra.compare("<", index, low)
        return algebra.conditions.choose(below, NEVER, algebra.compare("<", index, high + 1))

    cases = [
        (low, high, function.labels.get(label, 0) == target) for low, high, label in switch.detail
    ]
    is_default = any(is_own for low, _, is_own in cases if low is None)
    tests = (
        test(low, high) for low, high, is_own in cases if low is not None and is_own != is_default
    )
    when = algebra.any_of(tests)
    return algebra.conditions.negate(when) if is_default else when


def list_open_branches(
    algebra: Algebra, block: BasicBlock, reason: str, causes: tuple[HostValue, ...] = ()
) -> Iterator[tuple[int, Condition]]:
    """Yield each successor of a block, for when it is not known which one comes next."""
    conditions, rest = algebra.conditions, ALWAYS
    for position, target in enumerate(block.successors, 1):
        when = ALWAYS
        if position < len(block.successors):
            algebra.causes[choice := algebra.unknown(reason)] = causes
            when = algebra.is_true(choice)
        yield target, conditions.both(rest, when)
        rest = conditions.both(rest, conditions.negate(when))
