"""Figures of evaluations and of tuning. Labels are users' text, so none is read as TeX."""

from collections.abc import Mapping
from typing import Any

from hybrid_rag.display.optional import pyplot
from hybrid_rag.display.terminal import line

Estimate = tuple[float, float, float]  # a mean, and the ends of its interval

BLUE, ORANGE = "#3b7dd8", "#e8830c"


def estimates(panels: Mapping[str, Mapping[str, Estimate]]) -> Any:
    """A panel for each title, with a bar and its interval for each name."""
    names = list(next(iter(panels.values())))
    figure = _figure(2.2 * len(panels) + 1, 0.4 * len(names) + 0.9)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, by_name) in zip(row, panels.items(), strict=True):
        means, lows, highs = zip(*by_name.values(), strict=True)
        axes.barh(range(len(names)), means, 0.6, color=BLUE, alpha=0.45)
        axes.hlines(range(len(names)), lows, highs, color=BLUE)
        for place, mean in enumerate(means):
            axes.text(0.02, place, f"{mean:.3f}", va="center", size="small")
        axes.set_xlim(0, 1)
        _label(axes, title, names)
    return figure


def grid(panels: Mapping[str, Mapping[str, float]], chosen: Mapping[str, str], metric: str) -> Any:
    """A panel for each setting, with a dot for each value. The longest stands by itself."""
    longest, *others = sorted(panels, key=lambda title: -len(panels[title]))
    beside = sum(len(panels[title]) + 2.5 for title in others)
    figure = _figure(9, 0.21 * max(len(panels[longest]) + 2.5, beside) + 0.5)
    layout = [[longest, title] for title in others] or [[longest]]
    for title, axes in figure.subplot_mosaic(layout, sharex=True).items():
        colours = [ORANGE if value == chosen[title] else BLUE for value in panels[title]]
        axes.scatter(list(panels[title].values()), range(len(colours)), c=colours, zorder=2)
        axes.grid(axis="y", alpha=0.3)
        _label(axes, title, list(panels[title]))
    figure.supxlabel(f"{metric} on all the queries; orange is the value chosen", size="medium")
    return figure


def _figure(width: float, height: float) -> Any:
    """One that pyplot does not hold, so a notebook shows it once and a loop leaks none."""
    plt = pyplot()
    figure = plt.figure(figsize=(width, height), layout="constrained")
    plt.close(figure)
    return figure


def _label(axes: Any, title: str, names: list[str]) -> None:
    axes.set_title(title, size="medium", loc="left")
    axes.set_yticks(range(len(names)), list(map(line, names)), parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
