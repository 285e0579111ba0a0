"""Which GPU is current. An opt-in holds only on the GPU that it was made on."""

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.state import PathState, RuntimeSlot
from vyre_cli.commands.scan.hostcode.values import HostValue

_CURRENT = RuntimeSlot("current GPU")
_REASON = "an opt-in that may have been made on another GPU"


class CurrentGpu:
    """The slots called `name` hold the opt-ins. Those with a `gpu` are of one that was left."""

    def __init__(self, algebra: Algebra, name: str) -> None:
        self._algebra, self._name = algebra, name

    def read(self, state: PathState) -> HostValue:
        return state.objects.get(_CURRENT, 0)

    def switch(self, state: PathState, gpu: HostValue) -> None:
        """Put the opt-ins aside, and bring back those of another GPU. Any other is unknown."""
        algebra, old = self._algebra, self.read(state)
        state.objects[_CURRENT] = gpu
        differs = algebra.conditions.negate(algebra.compare("==", old, gpu))
        if old == gpu or not algebra.assume(state.guard, differs):
            return
        for slot in dict.fromkeys(each._replace(gpu=None) for each in self._list_slots(state)):
            left = state.objects[slot._replace(gpu=old)] = state.objects.get(slot, 0)
            kept = state.objects.get(slot._replace(gpu=gpu), 0)
            state.objects[slot] = self._make_unknown() if kept == 0 and left != 0 else kept

    def note_change(self, state: PathState, setting: HostValue, kernel: HostValue | None) -> None:
        """Allow for a GPU that was left being the current one, whose opt-ins have changed."""
        algebra, current = self._algebra, self.read(state)
        for slot in self._list_slots(state):
            if slot.gpu is None or kernel not in (None, slot.kernel):
                continue
            may_be_current = algebra.assume(state.guard, algebra.compare("==", slot.gpu, current))
            if may_be_current and state.objects[slot] != setting:
                state.objects[slot] = self._make_unknown()

    def _list_slots(self, state: PathState) -> list[RuntimeSlot]:
        return [s for s in state.objects if isinstance(s, RuntimeSlot) and s.name == self._name]

    def _make_unknown(self) -> HostValue:
        return self._algebra.make("setting", self._algebra.unknown(_REASON), 0)
