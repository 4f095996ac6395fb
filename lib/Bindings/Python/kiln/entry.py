"""Calls an entry with arrays, allocating the outputs and the workspace that are not given."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from kiln.frameworks import TORCH, Allocator, Framework, framework_of
from kiln.interpreter import Program, interpret
from kiln.native import NativeLibrary
from kiln.signature import Parameter, Signature

REMEMBERED_SHAPES = 1024
describe = attrgetter("__class__", "shape", "dtype")


class Plan(NamedTuple):
    """What a call on a device needs beyond its arguments. It follows from their shapes."""

    framework: Framework
    # The place of each output that is not given, and what makes it.
    outputs: list[tuple[int, Allocator]]
    # The sizes that the DLPack form takes.
    sizes: list[int]
    workspace_bytes: int


def picker(places: list[int]) -> Callable[[Any], Any]:
    """Gives a sequence of the items at these places, however few they are."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Entry:
    """A function of a library. It returns its `out` tensors: one, a tuple, or None."""

    def __init__(self, native: NativeLibrary, program: Program, record: Mapping[str, Any]) -> None:
        known = Parameter.__dataclass_fields__
        parameters = [
            Parameter(**{key: value for key, value in fields.items() if key in known})
            for fields in record["parameters"]
        ]
        self.signature = Signature(record["name"], parameters)
        self.__name__: str = record["name"]
        self.__doc__ = f"{self.signature}\n\n{record['doc']}".strip()
        self._native = native
        self._program = program
        self._has_scratch = record["scratch"]
        self._passed_sizes = [p for p in self.signature.sizes if not p.inferred]

        parameters = self.signature.parameters
        outputs = [i for i, p in enumerate(parameters) if p.kind == "out"]
        inputs = [p for p in parameters if p.kind != "out"]
        self._tensors = [i for i, p in enumerate(parameters) if p.is_tensor]
        self._outputs_of = itemgetter(*outputs) if outputs else lambda _: None
        self._tensors_of = picker(self._tensors)
        self._input_tensors_of = picker([i for i, p in enumerate(inputs) if p.is_tensor])
        self._count, self._input_count = len(parameters), len(inputs)
        # The types of tensors with which a call can go straight to the library.
        self._direct: tuple[type, ...] | None = None
        # By the description of a call's tensors, and of its sizes if it has keywords.
        self._plans: dict[tuple[Any, ...], Plan] = {}

    def __repr__(self) -> str:
        return f"<kiln entry {self.signature}>"

    @cached_property
    def _function(self) -> Callable[..., None]:
        return self._native.bind(self.__name__, self.signature.parameters + self._passed_sizes)

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        if named or len(positional) not in (self._count, self._input_count):
            return self._call_anyhow(positional, named)
        has_outputs = len(positional) == self._count
        tensors = (self._tensors_of if has_outputs else self._input_tensors_of)(positional)
        if has_outputs and tuple(map(type, tensors)) == self._direct:
            self._function(*positional)
            return self._outputs_of(positional)
        try:
            key = tuple(map(describe, tensors))
            plan = self._plans.get(key)
        except (AttributeError, TypeError):
            return self._call_anyhow(positional, named)
        if plan is None:
            return self._call_anyhow(positional, named, key)
        arguments = [*positional]
        for place, allocate in plan.outputs:
            arguments.insert(place, allocate(tensors[0]))
        # TVM-FFI itself takes PyTorch's tensors and finds its stream.
        if plan.framework is TORCH and not plan.workspace_bytes:
            self._function(*arguments, *plan.sizes)
        else:
            self._launch(plan, arguments, tensors[0], None)
        return self._outputs_of(arguments)

    def _call_anyhow(
        self, positional: tuple[Any, ...], named: dict[str, Any], key: tuple[Any, ...] | None = None
    ) -> Any:
        signature = self.signature
        workspace = None if "workspace" in signature.names else named.pop("workspace", None)
        values = signature.bind(positional, named)
        given = [array for p in signature.tensors if (array := values[p.name]) is not None]
        frameworks = {framework_of(array.__class__) for array in given}
        if len(frameworks) > 1:
            raise TypeError(f"{signature} was given arrays of different libraries")
        framework = next(iter(frameworks), None)
        if framework is None:
            interpret(self._program, signature, values, signature.find_sizes(values))
            return self._outputs_of([values[p.name] for p in signature.parameters])

        arrays = (values[p.name] for p in signature.tensors)
        whole_key = (
            tuple(None if array is None else describe(array) for array in arrays),
            tuple(values.get(p.name) for p in signature.sizes),
        )
        plan = self._plans.get(whole_key) or self._plan(framework, values)
        arguments = [values[p.name] for p in signature.parameters]
        for place, allocate in plan.outputs:
            arguments[place] = allocate(given[0])
        self._launch(plan, arguments, given[0], workspace)
        if len(self._plans) >= REMEMBERED_SHAPES:
            self._plans.clear()
        self._plans[whole_key if key is None else key] = plan
        if framework is TORCH and not self._has_scratch and not self._passed_sizes:
            self._direct = tuple(map(type, self._tensors_of(arguments)))
        return self._outputs_of(arguments)

    def _plan(self, framework: Framework, values: Mapping[str, Any]) -> Plan:
        signature = self.signature
        if not framework.is_mutable:
            for p in signature.tensors:
                if p.kind != "in" and values[p.name] is not None:
                    raise TypeError(f"{signature} writes '{p.name}', but that is immutable")
        sizes = signature.find_sizes(values)
        return Plan(
            framework,
            [
                (place, framework.allocator(signature.shape_of(p, sizes), p.type))
                for place, p in enumerate(signature.parameters)
                if values[p.name] is None
            ],
            [sizes[p.name] for p in self._passed_sizes],
            self._native.workspace_bytes(self.__name__, list(sizes.values())),
        )

    def _launch(self, plan: Plan, arguments: list[Any], like: Any, workspace: Any) -> None:
        framework, function = plan.framework, self._function
        if workspace is None and plan.workspace_bytes > 0:
            workspace = framework.allocate(like, (plan.workspace_bytes,), "u8")
        shared = arguments.copy()
        for place in self._tensors:
            shared[place] = framework.share(shared[place])
        room = None if workspace is None else framework.share(workspace)
        function(*shared, *plan.sizes, room, framework.stream(like))
        framework.finish(like)
