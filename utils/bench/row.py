"""One row of the speed table: what it computes, who contends, and how they are measured."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from harness import EXAMPLES, ROOT, Argument, Library, Program, compare, count_copies
from results import COPIES, Outcome, Reach

# Takes the number of a set of tensors, and returns the result that it computed from them.
Call = Callable[[int], torch.Tensor]
# Gives an entry's parameters and sizes, for the number of a set of tensors.
Arguments = Callable[[int], tuple[Sequence[Argument], Sequence[int]]]

LIBRARY = ROOT / "lib" / "Kernels"
TUNING = LIBRARY / "hopper.tuning.json"


@dataclass
class Work:
    """A row's tensors on the device, and the ways to compute its result."""

    flops: float
    # What any kernel must read and write, once each.
    traffic: int
    # The result for the first set of tensors, in float64.
    reference: torch.Tensor
    # Kiln's error may be one rounding and this share of the RMS of the result's row.
    slack: float
    # What Kiln writes: one result for each set of tensors.
    outputs: torch.Tensor
    arguments: Arguments
    # For the kernels that take something else, by their names in the row.
    other_arguments: Mapping[str, Arguments] = field(default_factory=dict)
    peers: Mapping[str, Call] = field(default_factory=dict)


@dataclass
class Row:
    name: str
    # The first is judged. One whose name does not begin with "Kiln" counts as a peer.
    kernels: Mapping[str, Program]
    prepare: Callable[[], Work]
    reach: Reach

    def blank_outcome(self) -> Outcome:
        return Outcome(self.name, self.reach, [n for n in self.kernels if n.startswith("Kiln")])


def from_library(file: str, entry: str, **defines: object) -> Program:
    return Program(LIBRARY / f"{file}.kiln", defines=defines, tuning=TUNING, entry=entry)


def from_examples(file: str, entry: str | None = None, **defines: object) -> Program:
    return Program(EXAMPLES / f"{file}.kiln", defines=defines, entry=entry or file)


def random(*shape: int, scale: float = 1, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * scale).to(dtype)


def empty(*shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda")


def verify(result: torch.Tensor, reference: torch.Tensor, roundings: int, slack: float) -> None:
    """The RMS is a row's own, since the rows of causal attention differ much in size."""
    rms = reference.square().mean(-1, keepdim=True).sqrt()
    bound = roundings * torch.finfo(result.dtype).eps * reference.abs() + slack * rms
    wrong = int((~((result.double() - reference).abs() <= bound)).sum())
    if wrong:
        raise AssertionError(f"{wrong} of {result.numel()} elements differ from float64")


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

    def admit(name: str, call: Call, roundings: int, slack: float) -> None:
        try:
            work.outputs.fill_(torch.nan)
            verify(call(0), work.reference, roundings, slack)
            contenders[name] = call
        except Exception as error:
            outcome.errors[name] = f"{type(error).__name__}: {error}"
            torch.cuda.synchronize()  # Raises again if the context did not survive.

    def call_of(name: str, library: Library) -> Call:
        arguments = work.other_arguments.get(name, work.arguments)

        def call(i: int) -> torch.Tensor:
            library.call(str(row.kernels[name].entry), *arguments(i))
            return work.outputs[i]

        return call

    for name, library in libraries.items():
        admit(name, call_of(name, library), 1, work.slack)
    for name, call in work.peers.items():
        if not any(name.lower().startswith(peer.lower()) for peer in skipped):
            # A peer may round its intermediate results to bf16.
            admit(name, call, 3, max(work.slack, 2e-2))
    if row.reach.copy:
        contenders |= copies_of(work.traffic)
    if contenders:
        outcome.seconds = compare(contenders, len(work.outputs), rounds)
    return outcome
