"""What the speed table measured: its verdicts, its text and its JSON."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

VERSION = 1
COPIES = ("copy kernel", "driver copy")
# The floors of the geometric means that rows belong to.
MEANS = {"large products": 1.01, "small products": 1.00, "plain kernels": 0.95}


def too_slow_to_repeat(seconds: Mapping[str, float]) -> list[str]:
    """The contenders whose single call took over 20 times the fastest one.

    A call of under 5 ms never counts, since most of that may have been the host's time.
    """
    limit = max(20 * min(seconds.values(), default=0), 5e-3)
    return [name for name, time in seconds.items() if time > limit]


@dataclass
class Reach:
    """The speeds at which a row is met. Either is enough."""

    # As a share of the speed of the best peer.
    peer: float | None = None
    # As a share of the speed of the faster copy, for a row that memory bounds.
    copy: float | None = None
    mean: str | None = None


@dataclass
class Outcome:
    name: str
    reach: Reach
    # The contenders that are Kiln's, the judged one first.
    kernels: list[str]
    flops: float = 0
    traffic: int = 0
    # The time of a call, for each contender that was verified.
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    # Why a contender that did not fail was left out, or was timed in another way.
    notes: dict[str, str] = field(default_factory=dict)
    # The contenders that count as peers here, although Kiln compiled them too.
    siblings: list[str] = field(default_factory=list)

    def best_peer(self) -> str | None:
        peers = [name for name in self.seconds if name not in (*self.kernels, *COPIES)]
        return min(peers, key=self.seconds.__getitem__, default=None)

    def best_copy(self) -> str | None:
        copies = [name for name in COPIES if name in self.seconds]
        return min(copies, key=self.seconds.__getitem__, default=None)

    def against(self, other: str | None) -> float | None:
        """Kiln's speed as a share of another contender's."""
        if other is None or self.kernels[0] not in self.seconds:
            return None
        return self.seconds[other] / self.seconds[self.kernels[0]]

    def comparisons(self) -> list[tuple[str, float, float]]:
        """Each yardstick that was measured, with Kiln's share of its speed and the floor."""
        floors = ((self.best_peer(), self.reach.peer), (self.best_copy(), self.reach.copy))
        return [
            (other, share, floor)
            for other, floor in floors
            if other and floor and (share := self.against(other))
        ]

    def verdict(self) -> str:
        if self.kernels[0] not in self.seconds:
            return "FAILED"
        if not self.comparisons():
            return "no peer"
        passed = {other for other, share, floor in self.comparisons() if share >= floor}
        if not passed:
            return "short"
        # The peer that failed might have been the best.
        lacks_peer = any(name not in self.kernels for name in self.errors)
        return "unsure" if lacks_peer and passed.isdisjoint(COPIES) else "met"

    def rated_work(self) -> tuple[float, str]:
        """What a rate is counted in: bytes if memory bounds the row, and otherwise flops."""
        by_memory = self.reach.copy or not self.flops
        return (self.traffic, "TB/s") if by_memory else (self.flops, "TFLOP/s")

    def remarks(self) -> list[str]:
        errors = [
            f"{name} failed: {' '.join(text.split())[:200]}" for name, text in self.errors.items()
        ]
        return [*errors, *(f"{name}: {text}" for name, text in self.notes.items())]

    def describe_briefly(self) -> str:
        """One line, with Kiln's share of the speed of each contender but the slower copy."""
        parts = []
        if own := self.seconds.get(self.kernels[0]):
            work, unit = self.rated_work()
            parts.append(f"{own * 1e6:.1f} us, {work / own / 1e12:.4g} {unit}")
            parts += [
                f"{time / own:.3f} of {name}"
                for name, time in self.seconds.items()
                if name != self.kernels[0] and (name not in COPIES or name == self.best_copy())
            ]
        return f"{self.name:<34} {self.verdict():<7} {'; '.join([*parts, *self.remarks()])}"

    def describe(self) -> str:
        shares = [
            f"{share:.3f} of {other} ({floor:g})" for other, share, floor in self.comparisons()
        ]
        work, unit = self.rated_work()
        lines = [f"{self.name:<34} {self.verdict():<7} {', '.join(shares)}"]
        if self.seconds:
            rates = [f"{name} {work / time / 1e12:.4g}" for name, time in self.seconds.items()]
            own = self.seconds.get(self.kernels[0])
            lines.append(f"    {f'{own * 1e6:.1f} us; ' if own else ''}{unit}: {', '.join(rates)}")
        lines += [f"    {remark}" for remark in self.remarks()]
        return "\n".join(lines)


def geometric_means(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Against the best peer, for each group none of whose rows failed."""
    means = {}
    for group in MEANS:
        shares = [row.against(row.best_peer()) for row in outcomes if row.reach.mean == group]
        if shares and all(shares):
            means[group] = statistics.geometric_mean(share for share in shares if share)
    return means


def summarise(outcomes: Sequence[Outcome]) -> str:
    lines = [
        f"geometric mean of the {group} that ran: {mean:.3f} ({MEANS[group]:g})"
        for group, mean in geometric_means(outcomes).items()
    ]
    met = sum(row.verdict() == "met" for row in outcomes)
    return "\n".join([*lines, f"{met} of {len(outcomes)} rows met"])


def save(path: Path, machine: Mapping[str, str], outcomes: Sequence[Outcome]) -> None:
    document = {
        "version": VERSION,
        "machine": machine,
        "rows": [asdict(row) | {"verdict": row.verdict()} for row in outcomes],
        "geometric_means": geometric_means(outcomes),
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def load(path: Path) -> tuple[dict[str, str], list[Outcome]]:
    document = json.loads(path.read_text())
    if document.get("version") != VERSION:
        raise SystemExit(f"{path}: not a table of version {VERSION}")
    for row in document["rows"]:
        del row["verdict"]
        row["reach"] = Reach(**row["reach"])
    return document["machine"], [Outcome(**row) for row in document["rows"]]
