"""Calls an entry with arrays, allocating the outputs and the workspace that are not given."""

import itertools
import weakref
from collections.abc import Callable, Mapping
from operator import itemgetter
from sys import modules
from typing import Any, ClassVar, NamedTuple

from kiln.frameworks import JAX, REMEMBERED_SHAPES, TORCH, Framework, framework_of
from kiln.interpreter import Program
from kiln.native import BoundEntry, NativeLibrary
from kiln.signature import Parameter, Signature
from kiln.torch_shortcut import Shortcut


class Kernel:
    """What can be called with arrays. It returns its `out` tensors: one, a tuple, or None."""

    # PyTorch's graphs can hold a string, but no object of ours.
    by_handle: ClassVar[weakref.WeakValueDictionary[str, "Kernel"]] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self._handle = f"{name}_{next(Kernel._numbers)}"
        Kernel.by_handle[self._handle] = self

    @property
    def signature(self) -> Signature:
        raise NotImplementedError

    def source_words(self) -> list[str]:
        """What a command of `kiln` needs to read its program: files, and perhaps defines."""
        raise NotImplementedError

    def run(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Makes the call now, whether or not PyTorch is tracing."""
        raise NotImplementedError

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        if "torch._dynamo" in modules and modules["torch"].compiler.is_compiling():
            from kiln.torch_trace import call_in_graph

            return call_in_graph(self._handle, *positional, **named)
        return self.run(positional, named)


class Plan(NamedTuple):
    """What a call on a device needs beyond its arguments. It follows from their shapes."""

    framework: Framework
    # The place, the shape and the element type of each output that is not given.
    outputs: list[tuple[int, tuple[int, ...], str]]
    # The sizes that the DLPack form takes.
    sizes: list[int]
    workspace_bytes: int


def picker(places: list[int]) -> Callable[[Any], Any]:
    """Gives a sequence of the items at these places, however few they are."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Entry(Kernel):
    """A function of a library. It returns its `out` tensors: one, a tuple, or None."""

    def __init__(
        self, native_on: Callable[[int], NativeLibrary], program: Program, record: Mapping[str, Any]
    ) -> None:
        super().__init__(record["name"])
        known = Parameter.__dataclass_fields__
        parameters = [
            Parameter(**{key: value for key, value in fields.items() if key in known})
            for fields in record["parameters"]
        ]
        self._signature = Signature(record["name"], parameters)
        self.__doc__ = f"{self.signature}\n\n{record['doc']}".strip()
        # Gives the library for a device's ordinal, which may take a build.
        self.native_on = native_on
        self.program = program
        self._passed_sizes = [p for p in self.signature.sizes if not p.inferred]
        self._bound = BoundEntry(self.__name__, self.signature.parameters + self._passed_sizes)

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
        # That of the last call's framework.
        self._describe: Callable[[Any], Any] = type
        # By the description of a call's tensors, and of its sizes if it has keywords.
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._shortcut: Shortcut | None = None

    def __repr__(self) -> str:
        return f"<kiln entry {self.signature}>"

    @property
    def signature(self) -> Signature:
        return self._signature

    def source_words(self) -> list[str]:
        return self.program.source_words()

    def run(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        count = len(positional)
        if named or (count != self._count and count != self._input_count):
            return self._run_anyhow(positional, named)
        if count == self._count:
            tensors = self._tensors_of(positional)
            if tuple(map(type, tensors)) == self._direct and self._bound.call(*positional):
                return self._outputs_of(positional)
        else:
            tensors = self._input_tensors_of(positional)
        try:
            framework, outputs, sizes, workspace_bytes = plan = self._plans[
                tuple(map(self._describe, tensors))
            ]
        except (AttributeError, KeyError, TypeError):
            pass
        else:
            arguments = [*positional]
            for place, shape, element in outputs:
                arguments.insert(place, framework.allocate(tensors[0], shape, element))
            # TVM-FFI itself takes PyTorch's tensors and finds its stream.
            if (
                framework is not TORCH
                or workspace_bytes
                or not self._bound.call(*arguments, *sizes)
            ):
                self._launch(plan, arguments, tensors[0], None)
            return self._outputs_of(arguments)
        return self._run_anyhow(positional, named, tensors)

    def _run_anyhow(
        self, positional: tuple[Any, ...], named: dict[str, Any], tensors: Any = None
    ) -> Any:
        """`tensors` are those of a call by position alone."""
        signature = self.signature
        workspace = None if "workspace" in signature.names else named.pop("workspace", None)
        values = signature.bind(positional, named)
        given = [array for p in signature.tensors if (array := values[p.name]) is not None]
        framework = framework_of(signature, given)
        if framework is JAX:
            from kiln import jax_call

            if jax_call.is_needed(signature, given):
                return jax_call.call(self, values)
        framework.require_writable(signature, values)
        devices = [framework.device_of(array) for array in given]
        if all(device is None for device in devices):
            self.program.interpret(signature, values, framework)
            return self._outputs_of([values[p.name] for p in signature.parameters])

        device, like = next(
            pair for pair in zip(devices, given, strict=True) if pair[0] is not None
        )
        arrays = (values[p.name] for p in signature.tensors)
        key: tuple[Any, ...] = (
            tuple(None if array is None else framework.describe(array) for array in arrays),
            tuple(values.get(p.name) for p in signature.sizes),
        )
        plan = self._plans.get(key) or self._plan(framework, values, device)
        arguments = [values[p.name] for p in signature.parameters]
        for place, shape, element in plan.outputs:
            arguments[place] = framework.allocate(like, shape, element)
        self._launch(plan, arguments, like, workspace)
        if len(self._plans) >= REMEMBERED_SHAPES:
            self._plans.clear()
        self._describe = framework.describe
        self._plans[key if tensors is None else tuple(map(framework.describe, tensors))] = plan
        if framework is TORCH and not self._passed_sizes:
            self._direct = tuple(map(type, self._tensors_of(arguments)))
        if framework is TORCH and tensors and plan.outputs and Shortcut.suits(tensors):
            self._teach_shortcut(plan, tensors, arguments)
        return self._outputs_of(arguments)

    def _teach_shortcut(self, plan: Plan, tensors: Any, arguments: list[Any]) -> None:
        if plan.workspace_bytes:
            return
        if not self._shortcut:
            self._shortcut = Shortcut(self.signature.parameters, self._bound.call, self.run)
            self.run = self._shortcut.run  # type: ignore[method-assign, assignment]
        self._shortcut.learn(tensors, [arguments[place] for place, *_ in plan.outputs], plan.sizes)

    def _plan(self, framework: Framework, values: Mapping[str, Any], device: Any) -> Plan:
        signature = self.signature
        sizes = signature.find_sizes(values)
        native = self.native_on(device)
        self._bound.add_device(device, native)
        return Plan(
            framework,
            [
                (place, signature.shape_of(p, sizes), p.type)
                for place, p in enumerate(signature.parameters)
                if values[p.name] is None
            ],
            [sizes[p.name] for p in self._passed_sizes],
            native.workspace_bytes(self.__name__, list(sizes.values())),
        )

    def _launch(self, plan: Plan, arguments: list[Any], like: Any, workspace: Any) -> None:
        framework = plan.framework
        if workspace is None and plan.workspace_bytes > 0:
            workspace = framework.allocate(like, (plan.workspace_bytes,), "u8")
        shared = arguments.copy()
        for place in self._tensors:
            shared[place] = framework.share(shared[place])
        room = None if workspace is None else framework.share(workspace)
        if not self._bound.call(*shared, *plan.sizes, room, framework.stream(like)):
            raise RuntimeError(f"{self.signature} was given tensors on different devices")
        framework.finish(like)
