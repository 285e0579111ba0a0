"""One call of a function: its variables, and what its operands stand for."""

from collections.abc import Sequence

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.base_classes import store_base
from vyre_cli.commands.scan.hostcode.dump import HostFunction, source_name
from vyre_cli.commands.scan.hostcode.gpu_facts import DEVICE_PROPERTIES, is_of_the_gpu
from vyre_cli.commands.scan.hostcode.launch_calls import CallConfiguration
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.operands import CType, Operand
from vyre_cli.commands.scan.hostcode.program import Program, is_library
from vyre_cli.commands.scan.hostcode.signatures import name_function
from vyre_cli.commands.scan.hostcode.state import Local, PathState
from vyre_cli.commands.scan.hostcode.values import INPUT_OPS, HostValue, Node, args_of, op_of

_NO_TYPE = CType("other")
_SCALARS = ("ssa", "number", "real", "address", "string")
_UNTYPED = {"real": CType("real"), "address": CType("pointer")}


class Frame:
    """Reads and writes operands. `slot` is the address at which a struct is to be returned."""

    def __init__(
        self,
        function: HostFunction,
        serial: int,
        algebra: Algebra,
        memory: Memory,
        program: Program,
        slot: HostValue | None,
    ) -> None:
        self.function, self.serial, self.flow = function, serial, program.flow_of(function)
        self._algebra, self._memory, self._program = algebra, memory, program
        self._values: dict[str, HostValue] = {}  # of SSA names
        self._arguments: dict[str, HostValue] = {}
        self._locals: set[Local] = set()
        self.slot = self._address_of("<slot>") if slot is None else slot
        self.variadic: Sequence[HostValue] = ()  # the arguments for its `...`
        self.position = "", 0  # of the call that it is making
        self.open_blocks: set[int] = set()  # where a loop that must end may take any branch
        self.configuration: CallConfiguration | None = None  # from `<<<>>>`, until the launch

    def bind(self, state: PathState, arguments: Sequence[HostValue]) -> None:
        self.variadic = arguments[len(self.function.parameters) :]
        for name, value in zip(self.function.parameters, arguments, strict=False):
            self._arguments[source_name(name) or name] = value
            if name in self.function.in_memory:
                state.objects[self._local(name)] = value

    def release(self, state: PathState) -> None:
        for local in self._locals:
            state.objects.pop(local, None)

    def type_of(self, operand: Operand) -> CType:
        if operand.kind in ("ssa", "variable"):
            return self.function.type_of(operand.value)
        return _UNTYPED.get(operand.kind, _NO_TYPE)

    def read(self, state: PathState, operand: Operand, ctype: CType = _NO_TYPE) -> HostValue:
        """Return an operand's value. `ctype` is its type, if the statement tells."""
        match operand.kind:
            case "ssa":
                return self._read_ssa(state, operand.value)
            case "number":
                return int(operand.value)
            case "real":
                return self._algebra.make("ratio", *operand.value.as_integer_ratio())
            case "zero":
                return 0
            case "string" if operand.value:
                return self._algebra.make("string", operand.value)
            case "other" | "string":
                return self._algebra.unknown("a string, or a table or a number of an unusual kind")
            case "address":
                assert operand.base
                return self.locate(state, operand.base)
            case "variable" if self._is_function(operand.value):
                return self.locate(state, operand)
        value = self._memory.load(state, self.locate(state, operand, ctype))
        if op_of(value) in ("unknown", "select"):
            value = self._read_property(state, operand) or value
        is_scalar = ctype.kind != "record" and ctype is not _NO_TYPE
        return self._memory.to_scalar(value, ctype) if is_scalar else value

    def _read_property(self, state: PathState, operand: Operand) -> HostValue | None:
        """Read a cudaDeviceProp by its type, where the container that it is in is not followed."""
        path = []
        while operand.base and operand.kind in ("field", "index"):
            path.append(operand)
            operand = operand.base
        if not path or self._name_type(operand) != f"struct {DEVICE_PROPERTIES}":
            return None
        algebra = self._algebra
        of_the_gpu = algebra.make("input", DEVICE_PROPERTIES, False)
        value = algebra.map_sides(
            self._memory.load(state, self.locate(state, operand)),
            lambda side: of_the_gpu if op_of(side) in ("unknown", "unset") else side,
        )
        for part in reversed(path):
            key = part.value if part.kind == "field" else self.read(state, part.value)
            value = self._memory.get_part(value, key)
        return value if all(map(is_of_the_gpu, algebra.list_leaves(value))) else None

    def read_callee(self, state: PathState, operand: Operand) -> HostValue:
        return (
            self.locate(state, operand) if operand.kind == "variable" else self.read(state, operand)
        )

    def write(
        self, state: PathState, operand: Operand, value: HostValue, source: Operand | None = None
    ) -> None:
        """Set an operand. `source` is the one that the value is a copy of, if there is one."""
        if (
            isinstance(value, Node)
            and value.op in INPUT_OPS
            and operand.kind in ("ssa", "variable")
        ):
            self._note_variable(operand.value, value)
        if operand.kind == "deref" and source and source.kind in _SCALARS:
            address = self.locate(state, operand, self.type_of(source))
            self._memory.store_scalar(state, address, value)
        elif operand.kind != "ssa":
            if (
                op_of(value) == "call"
                and self.type_of(operand).kind == "record"
                and (name := source_name(operand.value))
                and not name.startswith("__for_")
            ):
                value = self._algebra.make("input", name, False, value)
            if operand.kind == "field" and source and source.kind in _SCALARS:
                self._memory.scalar_fields.add(str(operand.value))
            address = self.locate(state, operand)
            if self._is_base(operand, address):
                store_base(self._algebra, self._memory, state, address, value)
            else:
                self._memory.store(state, address, value)
        elif operand.value in self.flow.merged_names:
            state.objects[self._local(operand.value)] = value
        else:
            self._values[operand.value] = value

    def _note_variable(self, variable: str, value: Node) -> None:
        """Note a name for an input that has none. It is never that of a caller's own input."""
        variables, function = self._algebra.variables, self.function
        is_new = value not in variables and (name := source_name(variable)).isidentifier()
        if is_new and not is_library(function):
            is_clear = not self.serial and name not in self._arguments
            variables[value] = name if is_clear else f"{name} in {name_function(function.symbol)}"

    def _is_base(self, operand: Operand, address: HostValue) -> bool:
        """Tell whether an operand may be only the base class of the object at its address."""
        if operand.kind != "deref":
            return operand.kind == "base"
        name, derived = self._name_type(operand), self._memory.derived
        sides = map(self._memory.to_address, self._algebra.list_sides(address))
        return any(derived.get(side, name) != name for side in sides)

    def _name_type(self, operand: Operand) -> str:
        """Return the type of a variable or of what a pointer leads to, or "" for any other."""
        if operand.kind == "deref" and operand.base:
            return self.type_of(operand.base).name[:-1].rstrip()
        return self.type_of(operand).name

    def _note_union(self, field: Operand, owner: Operand) -> None:
        """Note what a field overlaps, unless it is a struct's own and only has a member's name."""
        others = self._program.dump.overlaps.get(field.value)
        if others and (field.is_nested or not self._name_type(owner).startswith("struct ")):
            self._memory.overlaps[field.value] = others

    def list_named(self, state: PathState, operands: Sequence[Operand]) -> list[HostValue]:
        """Return the addresses of the variables among some operands, and the pointers' values."""
        return [
            self.read(state, each) if each.kind == "ssa" else self.locate(state, each)
            for each in operands
            if each.kind == "variable" or self.type_of(each).kind == "pointer"
        ]

    def set_unknown(self, state: PathState, operands: Sequence[Operand], value: HostValue) -> None:
        """Set the SSA names that a statement that is not understood defines."""
        for each in operands:
            if each.kind == "ssa" and self.flow.is_undefined(each.value):
                self.write(state, each, value)

    def clobber(self, state: PathState, operand: Operand) -> None:
        """End a variable's lifetime."""
        if operand.kind == "variable":
            state.objects.pop(Local(self.serial, operand.value), None)

    def run_phis(self, state: PathState, source: int, target: int) -> None:
        """Set the names that a block takes from the block before it."""
        block = self.function.blocks.get(target)
        incoming = [
            (phi.result, self.read(state, operand))
            for phi in (block.phis if block else ())
            for operand, number in zip(phi.operands, phi.detail, strict=True)
            if number == source and phi.result
        ]
        for result, value in incoming:
            self.write(state, result, value)

    def locate(self, state: PathState, operand: Operand, ctype: CType = _NO_TYPE) -> HostValue:
        """Return the address of what an operand refers to."""
        algebra, memory, base = self._algebra, self._memory, operand.base
        if operand.kind == "variable":
            name = operand.value
            if name == "<retval>" or not source_name(name) or name in self.function.variables:
                return self._address_of(name)
            return algebra.make("address", source_name(name), (), 0)
        if operand.kind == "other" and base:  # a part that is not modelled, such as a bit field
            return algebra.unknown("a part of a variable's bits", self.locate(state, base))
        if not base or operand.kind == "address":
            return algebra.unknown("the address of a constant")
        if operand.kind == "base":
            address = self.locate(state, base)
            for side in algebra.list_sides(address):
                memory.derived.setdefault(memory.to_address(side), self._name_type(base))
            return address
        if operand.kind == "deref":
            pointer = self.read(state, base)
            if operand.value:
                pointer = algebra.map_sides(pointer, lambda side: self._move(side, operand.value))
            return memory.to_element(pointer, self.type_of(base).pointee_bytes or ctype.bits // 8)
        if operand.kind == "field":
            self._note_union(operand, base)
        key = operand.value if operand.kind == "field" else self.read(state, operand.value)
        if operand.kind == "index" and base.kind == "deref" and base.base and not base.value:
            return memory.step_into(memory.to_array(self.read(state, base.base)), key)
        return memory.step_into(self.locate(state, base), key)

    def _move(self, pointer: HostValue, offset: int) -> HostValue:
        if not (parts := args_of(self._memory.to_address(pointer), "address")):
            return pointer
        return self._algebra.make("address", *parts[:2], self._algebra.add(parts[2], offset))

    def _is_function(self, name: str) -> bool:
        """Tell whether a name stands for a function's address: the dump gives it no `&`."""
        if name in self.function.variables:
            return False
        return self._program.is_function(source_name(name))

    def _read_ssa(self, state: PathState, name: str) -> HostValue:
        if (value := self._values.get(name)) is not None:
            return value
        if not name.endswith("(D)"):
            value = state.objects.get(Local(self.serial, name))
            return self._algebra.unknown("a value that is not set") if value is None else value
        # A parameter's first value, the hidden pointer for the result, or a variable not yet set.
        if source_name(name) in self._arguments and source_name(name):
            return self._arguments[source_name(name)]
        ctype = self.function.type_of(name)
        unnamed = [
            value
            for key, value in self._arguments.items()
            if key.startswith("D.") and self.function.type_of(key) == ctype
        ]
        if unnamed and not source_name(name):
            return (
                self._algebra.unknown("a lambda's argument", *unnamed)
                if unnamed[1:]
                else unnamed[0]
            )
        if ctype.kind == "pointer" or not source_name(name):
            return self.slot
        return self._algebra.make("unset", "")

    def _local(self, name: str) -> Local:
        local = Local(self.serial, name)
        self._locals.add(local)
        return local

    def _address_of(self, name: str) -> HostValue:
        if name in self.function.element_bytes:
            self._memory.arrays[self._local(name)] = self.function.element_bytes[name]
            if name in self.function.matrices:
                self._memory.matrices.add(self._local(name))
        elif (ctype := self.function.type_of(name)).kind == "integer":
            self._memory.scalars[self._local(name)] = (ctype.bits + 7) // 8
        return self._algebra.make("address", self._local(name), (), 0)
