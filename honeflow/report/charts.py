"""The geometry of the report's figures. `figure.svg.j2` turns it into SVG, which takes a millisecond a figure."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..diagnosis.evidence import Chart
from ..summary import Summary
from ..wording import number

WIDTH = 480
INK, FAINT, GOOD, BAD = "#1f2933", "#d9dee4", "#1b7f5c", "#c2410c"
SERIES = ("#2458a6", "#c2410c", "#1b7f5c")


class Shape(NamedTuple):
    tag: str
    attributes: dict[str, Any]
    text: str = ""


@dataclass
class Figure:
    height: float
    width: float = WIDTH
    shapes: list[Shape] = field(default_factory=list)

    def add(self, tag: str, text: str = "", **attributes: Any) -> None:
        tidy = {name.replace("_", "-"): round(v, 2) if isinstance(v, float) else v for name, v in attributes.items()}
        self.shapes.append(Shape(tag, tidy, text))

    def label(self, x: float, y: float, text: str, anchor: str = "middle", most: int = 60, **attributes: Any) -> None:
        short = text if len(text) <= most else text[: most - 1] + "…"
        self.add("text", short.strip(), x=float(x), y=float(y), text_anchor=anchor, **({"fill": INK} | attributes))

    def dots(self, xs: np.ndarray, ys: np.ndarray, colour: str, size: float, opacity: float) -> None:
        path = "".join(f"M{x:.0f} {y:.0f}h0" for x, y in zip(xs, ys, strict=True) if np.isfinite(x + y))
        self.add("path", d=path, stroke=colour, stroke_width=size, stroke_linecap="round", stroke_opacity=opacity)


class Scale:
    """From values to pixels, over a range widened to round ticks."""

    def __init__(self, values: Any, start: float, end: float) -> None:
        finite = np.asarray(values, dtype=float).ravel()
        finite = finite[np.isfinite(finite)] if np.isfinite(finite).any() else np.zeros(1)
        rough = max(float(np.ptp(finite)), 1e-6 * abs(finite.max()), 1e-12) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        first = math.floor(finite.min() / step + 1e-9)
        self.ticks = np.arange(first, max(math.ceil(finite.max() / step - 1e-9), first + 1) + 1) * step
        self._ends = start, end

    def __call__(self, values: Any) -> Any:
        return np.interp(values, self.ticks[[0, -1]], self._ends)


def _tick(value: float) -> str:
    size, suffix = next(
        ((size, suffix) for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e4, "k")) if abs(value) >= size), (1, "")
    )
    return f"{value / (1e3 if suffix == 'k' else size) + 0:.5g}{suffix}"


def _plot(table: pd.DataFrame, chart: Chart) -> Figure:
    figure, named = Figure(300), table[chart.x].dtype.kind not in "fiu"
    xs, ys = np.arange(len(table)) if named else table[chart.x].to_numpy(float), table[list(chart.y)].to_numpy(float)
    both = np.append(xs, ys)
    x, y = Scale(both if chart.diagonal else xs, 64, WIDTH - 18), Scale(both if chart.diagonal else ys, 254, 24)
    for tick in y.ticks:
        figure.add("path", d=f"M64 {y(tick):.0f}H{WIDTH - 18}", stroke=FAINT)
        figure.label(58, y(tick) + 4, _tick(tick), "end")
    for tick, text in zip(xs, table[chart.x], strict=True) if named else ((tick, _tick(tick)) for tick in x.ticks):
        figure.label(x(tick), 272, text)
    figure.label(WIDTH / 2 + 23, 293, chart.x)
    figure.label(-139, 13, chart.y_title or (chart.y[0] if len(chart.y) == 1 else ""), transform="rotate(-90)")
    if chart.diagonal:
        figure.add("path", d=f"M64 254L{WIDTH - 18} 24", stroke="#8793a1", stroke_dasharray="4")
    for i, (name, values, colour) in enumerate(zip(chart.y, ys.T, SERIES, strict=False)):
        if chart.kind == "lines":
            points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x(xs), y(values), strict=True) if np.isfinite(b))
            figure.add("polyline", points=points, fill="none", stroke=colour, stroke_width=2)
        if chart.kind == "dots" or len(xs) <= 12:
            figure.dots(x(xs), y(values), colour, *((4, 0.4) if chart.kind == "dots" else (6, 1)))
        if len(chart.y) > 1:
            figure.label(64 + 110 * i, 13, f"● {name}", "start", fill=colour)
    return figure


def _bars(table: pd.DataFrame, chart: Chart) -> Figure:
    table = table.head(15)
    values, figure = table[chart.y[0]].to_numpy(float), Figure(22 * len(table) + 28)
    x = Scale([0, *values], 232, WIDTH - 50)
    for row, (name, value) in enumerate(zip(table[chart.x], values, strict=True)):
        left, right = sorted((float(x(0)), float(x(value))))
        figure.label(224, 22 * row + 15, str(name), "end", most=37)
        figure.add("rect", x=left, y=22 * row + 3, width=max(right - left, 0.5), height=16, fill=SERIES[0])
        figure.label(right + 5, 22 * row + 15, f"{value:.0%}" if "share" in chart.y[0] else number(value), "start")
    figure.label(232, figure.height - 8, chart.y[0], "start", fill="#5f6b7a")
    return figure


def _grid(table: pd.DataFrame, chart: Chart) -> Figure:
    names, values = table[chart.x].tolist(), table.drop(columns=chart.x).to_numpy(float)
    longest = min(max(map(len, names)), 18)
    left, top, slanted = (
        12 + 7.2 * longest,
        20 + 5 * longest * (longest > 2 and len(names) > 3),
        longest > 2 and len(names) > 3,
    )
    cell = min((WIDTH - left - 50 * slanted) / len(names), 90)
    tall, counts = min(cell, 40), table.iloc[:, 1].dtype.kind == "i"
    shades = np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)) if counts else values
    figure = Figure(top + tall * len(names) + 4)
    for i, name in enumerate(names):
        middle = left + cell * (i + 0.5)
        figure.label(left - 6, top + tall * (i + 0.5) + 4, name, "end", most=18)
        turn = {"transform": f"rotate(-45 {middle:.0f} {top - 6})"} if slanted else {}
        figure.label(middle, top - 6, name, "start" if slanted else "middle", most=18 if slanted else 14, **turn)
        for j in np.flatnonzero(values[i]):
            x, y, shade = left + cell * int(j), top + tall * i, float(np.nan_to_num(shades[i, j]))
            figure.add(
                "rect", x=x, y=y, width=cell - 1, height=tall - 1, fill=SERIES[shade < 0], fill_opacity=abs(shade)
            )
            text = f"{values[i, j]:.0f}" if counts else f"{values[i, j]:.2f}"
            size = min(12.0, 1.7 * (cell - 2) / max(len(text), 2))
            figure.label(
                x + cell / 2, y + tall / 2 + size / 3, text, fill="#fff" if abs(shade) > 0.6 else INK, font_size=size
            )
    return figure


def _pairs(table: pd.DataFrame, chart: Chart) -> Figure:
    size = (WIDTH - 4) / len(chart.y)
    figure, high = Figure(0.7 * size * len(chart.y)), (table[chart.x] > table[chart.x].mean()).to_numpy()
    for i, down in enumerate(chart.y):
        for j, across in enumerate(chart.y):
            left, top = 2 + size * j, 0.7 * size * i
            figure.add("rect", x=left, y=top + 1, width=size - 4, height=0.7 * size - 4, fill="none", stroke=FAINT)
            if i == j:
                figure.label(left + size / 2, top + 0.35 * size, down, most=23)
                continue
            x = Scale(table[across], left + 5, left + size - 9)(table[across])
            y = Scale(table[down], top + 0.7 * size - 8, top + 6)(table[down])
            figure.dots(x[~high], y[~high], "#e8a87c", 3.5, 0.7)
            figure.dots(x[high], y[high], SERIES[0], 3.5, 0.6)
    return figure


def draw(table: pd.DataFrame, chart: Chart) -> Figure:
    return {"bars": _bars, "grid": _grid, "pairs": _pairs}.get(chart.kind, _plot)(table, chart)


def waterfall(summary: Summary) -> Figure:
    """The first model's leap from the baseline would dwarf the rest, so the axis starts near that model."""
    path = summary.path
    figure, scores = Figure(26 * len(path) + 26, 900), [step.score for step in path]
    later = scores[1:] if len(scores) > 2 else scores
    reach = 0.3 * (max(later) - min(later)) * (-1 if summary.higher_is_better else 1)
    x = Scale([*later, later[0] + reach], *((260, 640) if summary.higher_is_better else (640, 260)))
    for tick in x.ticks:
        figure.add("path", d=f"M{x(tick):.0f} 0V{figure.height - 22}", stroke=FAINT)
        figure.label(x(tick), figure.height - 6, _tick(tick))
    for row, step in enumerate(path):
        y, (left, right) = 26 * row + 17, sorted((float(x(scores[max(row - 1, 0)])), float(x(step.score))))
        figure.label(0, y, step.stage, "start", fill="#5f6b7a")
        figure.label(76, y, step.technique, "start", most=28)
        figure.label(710, y, number(step.score), "end", font_weight="bold")
        if step.gain is not None and step.low is not None and step.high is not None:
            colour = GOOD if step.gain > 0 else BAD
            figure.add(
                "rect",
                x=left,
                y=y - 13,
                width=max(right - left, 1.5),
                height=18,
                fill=colour,
                fill_opacity=1 if step.low > 0 else 0.45,
            )
            figure.label(
                726, y, f"{number(step.gain, signed=True)} ± {number(step.high - step.gain)}", "start", fill=colour
            )
    return figure
