#!/usr/bin/env python3
"""Draws the JSON of the speed table as a bar chart."""

import argparse
from itertools import groupby
from pathlib import Path

import results
from matplotlib import rc_context
from matplotlib.figure import Figure

# Groups are this many rows apart, and alternate between the colours.
GAP, COLORS = 0.6, ("#c2571a", "#e39a5f")


def save(figure: Figure, picture: Path) -> None:
    # Text stays text, and the same figures gives the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "kiln"}):
        figure.savefig(picture, metadata={"Date": None})


def draw(table: Path, picture: Path) -> None:
    """Draws a bar for each row that has a peer outside Kiln, grouped by its name's first word."""
    machine, outcomes = results.load(table)
    rows = [row for row in outcomes if row.best_peer() not in (None, *row.siblings)]
    groups = [list(group) for _, group in groupby(rows, lambda row: row.name.split()[0])]
    height = len(rows) + GAP * len(groups)
    figure = Figure(figsize=(9, 1.2 + 0.24 * height), layout="constrained")
    axes = figure.subplots()
    places: list[float] = []
    for number, group in enumerate(groups):
        for row in group:
            places.append(len(places) + GAP * number)
            share = row.against(row.best_peer())
            bar = axes.barh(places[-1], share or 0, color=COLORS[number % 2], height=0.75)
            label = f"{share:.2f} of {row.best_peer()}" if share else "failed"
            white = {"fc": "w", "ec": "w", "pad": 0}
            axes.bar_label(bar, [label], padding=4, fontsize=8, bbox=white)
    axes.set_yticks(places, [row.name for row in rows], fontsize=8)
    axes.set_ylim(height - GAP, -1)
    axes.set_xlim(0, max(axes.get_xlim()[1], 1) * 1.3)
    axes.axvline(1, color="#444444", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Kiln's speed relative to the best peer, in the same run")
    axes.set_title(", ".join(machine.values()), fontsize=9)
    save(figure, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or .png file")
    options = parser.parse_args()
    draw(options.table, options.picture)


if __name__ == "__main__":
    main()
