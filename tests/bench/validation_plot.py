"""Small SVG plots of a result against message size: hardware as dots, the model as lines."""

import math
from dataclasses import dataclass
from xml.sax.saxutils import escape

WIDTH, HEIGHT = 420, 270
LEFT, RIGHT, TOP, BOTTOM = 46, 404, 48, 234
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#8a4f9e")
SIZE_TICKS = {2: "2 B", 64: "64 B", 4096: "4 KiB", 1 << 17: "128 KiB", 1 << 23: "8 MiB"}


@dataclass
class Curve:
    name: str
    sizes: list[int]
    hardware: list[float]
    model: list[float]


def label(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#333") -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(text)}</text>")


def plot(title: str, curves: list[Curve]) -> str:
    """Both axes are logarithmic, so equal distances are equal relative errors."""
    values = [value for curve in curves for value in curve.hardware + curve.model]
    low, high = math.log10(min(values) / 1.3), math.log10(max(values) * 1.3)

    def x_of(size: int) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(size) - 0.5) / 23

    def y_of(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(value) - low) / (high - low)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
             f'font-family="sans-serif" font-size="11"><title>{escape(title)}</title>',
             f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
             label(LEFT, 18, title, "start", "#000"),
             label(RIGHT, 38, "dots: hardware, lines: model", "end", "#666"),
             label((LEFT + RIGHT) / 2, HEIGHT - 6, "message size")]
    steps = (1,) if high - low > 2 else (1, 2, 5) if high - low > 0.7 else (1, 2, 3, 4, 5, 7)
    for tick in (step * 10.0**power for power in range(-3, 5) for step in steps):
        if low <= math.log10(tick) <= high:
            parts += [f'<path d="M{LEFT} {y_of(tick):.0f}H{RIGHT}" stroke="#ddd"/>',
                      label(LEFT - 5, y_of(tick) + 4, f"{tick:g}", "end")]
    for size, text in SIZE_TICKS.items():
        parts += [f'<path d="M{x_of(size):.0f} {TOP}V{BOTTOM}" stroke="#ddd"/>',
                  label(x_of(size), BOTTOM + 14, text)]
    for index, (curve, colour) in enumerate(zip(curves, COLOURS)):
        line = " ".join(f"{x_of(s):.0f},{y_of(v):.1f}" for s, v in zip(curve.sizes, curve.model))
        parts += [label(LEFT + 44 * index, 38, curve.name, "start", colour),
                  f'<polyline points="{line}" fill="none" stroke="{colour}"/>',
                  f'<g fill="{colour}">' + "".join(
                      f'<circle cx="{x_of(s):.0f}" cy="{y_of(v):.1f}" r="2"/>'
                      for s, v in zip(curve.sizes, curve.hardware)) + "</g>"]
    return "\n".join(parts) + "\n</svg>\n"
