#!/usr/bin/env python3
"""Draws the JSON of sizes.py, with a dot for each size."""

import argparse
import json
from pathlib import Path
from random import Random
from statistics import geometric_mean

from chart import COLORS, save
from matplotlib.figure import Figure


def draw(report: Path, picture: Path) -> None:
    found = json.loads(report.read_text())
    groups = {name: list(by_size.values()) for name, by_size in found["shares"].items()}
    figure = Figure(figsize=(9, 1.1 + 0.42 * len(groups)), layout="constrained")
    axes, jitter = figure.subplots(), Random(0)
    for place, shares in enumerate(groups.values()):
        heights = [place + jitter.uniform(-0.27, 0.27) for _ in shares]
        axes.plot(shares, heights, ".", color=COLORS[0], alpha=0.55, markeredgewidth=0)
        axes.vlines(geometric_mean(shares), place - 0.38, place + 0.38, color="black", zorder=3)
    labels = [f"{name}: {geometric_mean(shares):.2f}" for name, shares in groups.items()]
    axes.set_yticks(range(len(groups)), labels, fontsize=9)
    axes.invert_yaxis()
    axes.set_xscale("log")
    ticks = [0.5, 0.7, 1, 1.5, 2, 3]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    axes.axvline(1, color="#888888", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed relative to the best peer, or for RMSNorm and softmax to a copy")
    title = f"{found['device']}, no tuning. A dot is one size, and a bar the geometric mean"
    axes.set_title(title, fontsize=9)
    save(figure, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or .png file")
    options = parser.parse_args()
    draw(options.report, options.picture)


if __name__ == "__main__":
    main()
