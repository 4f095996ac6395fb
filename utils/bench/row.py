"""One row of the speed table: what it computes, who contends, and how they are measured."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import torch
from harness import EXAMPLES, ROOT, Argument, Library, Program, compare, count_copies, time_once
from results import COPIES, Outcome, Reach, too_slow_to_repeat

# One tensor for each output of a kernel.
Result: TypeAlias = torch.Tensor | Sequence[torch.Tensor]
# Takes the number of a set of tensors, and returns the result that it computed from them.
Call = Callable[[int], Result]
# Gives an entry's parameters and sizes, for the number of a set of tensors.
Arguments = Callable[[int], tuple[Sequence[Argument], Sequence[int]]]

LIBRARY = ROOT / "lib" / "Kernels"
TUNING = LIBRARY / "hopper.tuning.json"


def each(result: Result) -> Sequence[torch.Tensor]:
    return [result] if isinstance(result, torch.Tensor) else result


@dataclass
class Work:
    """A row's tensors on the device, and the ways to compute its result."""

    # Zero where only the traffic is of interest.
    flops: float
    # What any kernel must read and write, once each.
    traffic: int
    # The result for the first set of tensors, in float64.
    reference: Result
    # Kiln's error may be one rounding and this share of the RMS of the result's row.
    slack: float
    # What Kiln writes: one result for each set of tensors.
    outputs: Result
    arguments: Arguments
    # For the kernels that take something else, by their names in the row.
    other_arguments: Mapping[str, Arguments] = field(default_factory=dict)
    peers: Mapping[str, Call] = field(default_factory=dict)
    # For the kernels that compute something else. Their times are scaled to this work's flops.
    other_work: Mapping[str, "Work"] = field(default_factory=dict)
    # A further error, for results with rows that cancel to zero.
    absolute_slack: float = 0
    # The same for the peers alone, where they round more than Kiln does before such a row cancels.
    peers_absolute_slack: float = 0
    # What the outputs hold before the verified call, for a kernel that updates them in place.
    initial: Result | None = None
    # What is held against the reference, for a result that may differ between contenders.
    compared: Callable[[torch.Tensor], torch.Tensor] = field(default=lambda result: result)

    def count_sets(self) -> int:
        return len(each(self.outputs)[0])

    def start_afresh(self) -> None:
        """Makes sure that no contender passes on the result of the one before it."""
        for index, output in enumerate(each(self.outputs)):
            if self.initial is None:
                output.fill_(torch.nan if output.is_floating_point() else -1)
            else:
                output.copy_(each(self.initial)[index])


@dataclass
class Row:
    name: str
    # The first is judged. One whose name does not begin with "Kiln" counts as a peer.
    kernels: Mapping[str, Program]
    prepare: Callable[[], Work]
    reach: Reach

    def blank_outcome(self) -> Outcome:
        own = [name for name in self.kernels if name.startswith("Kiln")]
        return Outcome(self.name, self.reach, own, siblings=sorted(self.kernels.keys() - own))


def from_library(file: str, entry: str, **defines: object) -> Program:
    return Program(LIBRARY / f"{file}.kiln", defines=defines, tuning=TUNING, entry=entry)


def untuned(file: str, entry: str, **defines: object) -> Program:
    return replace(from_library(file, entry, **defines), tuning=None)


def from_examples(file: str, entry: str | None = None, **defines: object) -> Program:
    return Program(EXAMPLES / f"{file}.kiln", defines=defines, entry=entry or file)


def from_kernels(file: str, entry: str | None = None, **defines: object) -> Program:
    return Program(ROOT / f"utils/bench/kernels/{file}.kiln", defines=defines, entry=entry or file)


def plain_row(prepare: partial[Work]) -> Row:
    """The row of the program in `kernels` that has the name of this function."""
    name = prepare.func.__name__
    sizes = "x".join(map(str, prepare.args))
    reach = Reach(0.95, mean="plain kernels")
    return Row(f"{name} {sizes}", {"Kiln": from_kernels(name)}, prepare, reach)


def random(*shape: int, scale: float = 1, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * scale).to(dtype)


def empty(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="cuda")


def integers(values: Sequence[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def shuffled(count: int) -> torch.Tensor:
    return torch.randperm(count, device="cuda").int()


def verify(
    result: torch.Tensor, reference: torch.Tensor, roundings: int, slack: float, absolute: float
) -> None:
    """The RMS is a row's own, since the rows of causal attention differ much in size."""
    bound = 0
    if result.is_floating_point():
        rms = reference.square().mean(-1, keepdim=True).sqrt()
        rounding = torch.finfo(result.dtype).eps * reference.abs()
        bound = roundings * rounding + slack * rms + absolute
    error = (result.double() - reference).abs()
    wrong = int((~(error <= bound)).sum())
    if wrong:
        worst = float((error / bound).where(error != 0, 0).max())
        raise AssertionError(
            f"{wrong} of {result.numel()} elements differ from float64, "
            f"by up to {worst:.3g} times the tolerance"
        )


def copies_of(traffic: int) -> dict[str, Call]:
    """Two copies that read half of these bytes and write the other half."""
    shape = (count_copies(traffic), traffic // 2048 * 256)
    source = torch.randint(1 << 30, shape, dtype=torch.int32, device="cuda")
    target = torch.empty_like(source)
    kernel, driver = COPIES
    return {
        # PyTorch gives a plain copy to the driver. This is its kernel of 16-byte vectors.
        kernel: lambda i: torch.bitwise_not(source[i % shape[0]], out=target[i % shape[0]]),
        driver: lambda i: target[i % shape[0]].copy_(source[i % shape[0]]),
    }


def measure(
    row: Row, libraries: Mapping[str, Library], skipped: Collection[str], rounds: int
) -> Outcome:
    """Verifies each contender, and times those that are right."""
    work = row.prepare()
    outcome = replace(row.blank_outcome(), flops=work.flops, traffic=work.traffic)
    contenders: dict[str, Call] = {}

    def admit(name: str, call: Call, task: Work, roundings: int, slack: float) -> None:
        try:
            task.start_afresh()
            for result, reference in zip(each(call(0)), each(task.reference), strict=True):
                verify(task.compared(result), reference, roundings, slack, task.absolute_slack)
            contenders[name] = lambda i: call(i % task.count_sets())
        except ModuleNotFoundError as error:
            outcome.notes[name] = f"needs the module {error.name}"
        except Exception as error:
            outcome.errors[name] = f"{type(error).__name__}: {error}"
            torch.cuda.synchronize()  # Raises again if the context did not survive.

    def call_kernel(name: str, task: Work, i: int) -> Result:
        arguments = task.other_arguments.get(name, task.arguments)
        libraries[name].call(str(row.kernels[name].entry), *arguments(i))
        return [output[i] for output in each(task.outputs)]

    for name in libraries:
        task = work.other_work.get(name, work)
        admit(name, partial(call_kernel, name, task), task, 1, task.slack)
    for name, call in work.peers.items():
        if any(name.lower().startswith(peer.lower()) for peer in skipped):
            outcome.notes[name] = "skipped"
        else:
            # A peer may round its intermediate results to bf16.
            theirs = replace(work, absolute_slack=work.absolute_slack + work.peers_absolute_slack)
            admit(name, call, theirs, 3, max(work.slack, 2e-2))
    if row.reach.copy:
        contenders |= copies_of(work.traffic)

    once = {name: time_once(call) for name, call in contenders.items()}
    for name in too_slow_to_repeat(once):
        del contenders[name]
        outcome.notes[name] = "timed once"
    sets = max(task.count_sets() for task in (work, *work.other_work.values()))
    outcome.seconds = once | compare(contenders, sets, rounds)
    for name in outcome.seconds.keys() & work.other_work:
        outcome.seconds[name] *= work.flops / work.other_work[name].flops
    return outcome
