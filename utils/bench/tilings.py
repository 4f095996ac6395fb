#!/usr/bin/env python3
"""Times each tiling of a kernel at seeded sizes, beside the one that the cost model chooses.

It takes the arguments of sizes.py. The output holds the microseconds of each tiling, in the order
of `kiln explain`, after those of the choice.
"""

import json
import statistics
from functools import partial

from harness import Library, compare
from row import Row, Work
from sizes import parse_options, prepare

# A number that no tiling has leaves the choice to the model.
MOST_TILINGS = 24


def call_tiling(library: Library, row: Row, work: Work, number: int, i: int) -> None:
    library.prefer_tiling(number)
    library.call(str(row.kernels["Kiln"].entry), *work.arguments(i))


def main() -> None:
    options = parse_options(__doc__, "tilings.json")
    times: dict[str, dict[str, list[float]]] = {}
    for group, row, library in prepare(options):
        work = row.prepare()
        calls = {
            str(number): partial(call_tiling, library, row, work, number)
            for number in range(MOST_TILINGS + 1)
        }
        seconds = compare(calls, work.count_sets(), options.rounds).values()
        own = times.setdefault(group, {})[row.name] = [round(each * 1e6, 2) for each in seconds]
        print(f"{group}  {row.name}  {own[0]} us; tiling {own.index(min(own))} takes {min(own)}")

    print()
    for group, by_size in times.items():
        losses = [own[0] / min(own) for own in by_size.values()]
        print(
            f"{group}: the choice takes {statistics.geometric_mean(losses):.3f} of the best "
            f"tiling's time, and at worst {max(losses):.3f}"
        )
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(times))


if __name__ == "__main__":
    main()
