"""The quickest way through a call that allocates PyTorch tensors.

Loops over the arguments would take about as long as the allocation, so each entry gets
straight-line code. For `scale(x, y, by)`, whose output is `y`, that is:

    def run(positional, named):
        if not named and len(positional) == 2:
            p0, p2, = positional
            try:
                device, sizes, allocate1, = known[p0.__class__, p0.shape,]
            except (AttributeError, KeyError, TypeError):
                return otherwise(positional, named)
            if p0.get_device() == device == current_device():
                p1 = allocate1()
                if call(p0, p1, p2, *sizes):
                    return p1
        return otherwise(positional, named)

The library checks all else, such as element types, strides and the other tensors' devices.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from kiln.frameworks import REMEMBERED_SHAPES
from kiln.signature import Parameter

Run = Callable[[tuple[Any, ...], dict[str, Any]], Any]

SOURCE = """
def run(positional, named):
    if not named and len(positional) == {count}:
        {inputs} = positional
        try:
            device, sizes, {allocators} = known[{key}]
        except (AttributeError, KeyError, TypeError):
            return otherwise(positional, named)
        if {first}.get_device() == device == current_device():
            {allocations}
            if call({arguments} *sizes):
                return {outputs}
    return otherwise(positional, named)
"""


def private_functions() -> tuple[Callable[..., Any], Callable[[], int]] | None:
    """Inductor's own code allocates with the first, which bypasses the dispatcher.

    It knows no subclasses and takes the current device, which the second tells.
    """
    try:
        native = sys.modules["torch"]._C
        return native._dynamo.guards._empty_strided_cuda, native._cuda_getDevice
    except AttributeError:
        return None


class Shortcut:
    """`run` takes the calls by position whose shapes it has learnt, and passes on the others."""

    def __init__(
        self, parameters: Sequence[Parameter], call: Callable[..., bool], otherwise: Run
    ) -> None:
        functions = private_functions()
        assert functions
        self._allocate, current_device = functions
        self._known: dict[tuple[Any, ...], tuple[Any, ...]] = {}

        inputs = [i for i, p in enumerate(parameters) if p.kind != "out"]
        outputs = [i for i, p in enumerate(parameters) if p.kind == "out"]
        tensors = [i for i in inputs if parameters[i].is_tensor]
        source = SOURCE.format(
            count=len(inputs),
            inputs=" ".join(f"p{i}," for i in inputs),
            allocators=" ".join(f"allocate{i}," for i in outputs),
            key=" ".join(f"p{i}.__class__, p{i}.shape," for i in tensors),
            first=f"p{tensors[0]}",
            allocations="; ".join(f"p{i} = allocate{i}()" for i in outputs),
            arguments=" ".join(f"p{i}," for i in range(len(parameters))),
            outputs=", ".join(f"p{i}" for i in outputs),
        )
        scope: dict[str, Any] = {
            "known": self._known,
            "call": call,
            "otherwise": otherwise,
            "current_device": current_device,
        }
        exec(compile(source, "<kiln shortcut>", "exec"), scope)
        self.run: Run = scope["run"]

    @staticmethod
    def suits(tensors: Sequence[Any]) -> bool:
        torch = sys.modules["torch"]
        return private_functions() is not None and all(
            type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors
        )

    def learn(self, tensors: Sequence[Any], outputs: Sequence[Any], sizes: Sequence[int]) -> None:
        """Takes a call that has succeeded: its input tensors, its outputs and its passed sizes."""
        if len(self._known) >= REMEMBERED_SHAPES:
            self._known.clear()
        key = tuple(part for tensor in tensors for part in (tensor.__class__, tensor.shape))
        allocators = [
            partial(self._allocate, tuple(each.shape), each.stride(), each.dtype)
            for each in outputs
        ]
        self._known[key] = (tensors[0].get_device(), tuple(sizes), *allocators)
