"""The ratios as an SVG bar chart on a logarithmic axis, each with its goal."""

import math
from collections.abc import Sequence
from html import escape

from benchmarks.results import Result

_LABELS, _PLOT, _VALUES, _LINE, _TOP = 620, 300, 110, 18, 62
_LOWEST, _HIGHEST = 0.01, 100
_COLOURS = {"met": "#2a7ab0", "missed": "#d9601a", "no goal": "#999"}


def svg(results: Sequence[Result], title: str) -> str:
    bars = [(result, peer, ratio) for result in results for peer in result.peers if (ratio := result.ratio(peer))]
    width, bottom = _LABELS + _PLOT + _VALUES, _TOP + _LINE * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 10}" font-family="sans-serif"'
        ' font-size="11"><rect width="100%" height="100%" fill="#fff"/>',
        _text(10, 18, title),
        _text(10, 34, "Our cost over the peer's: left of 1 is better. A black mark is the goal."),
    ]
    for tick in (0.01, 0.1, 1, 10, 100):
        parts.append(f'<path d="M{_x(tick)} {_TOP - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(_text(_x(tick), _TOP - 8, f"{tick:g}", "middle"))
    for index, (result, peer, ratio) in enumerate(bars):
        y, verdict = _TOP + _LINE * index + _LINE // 2, result.verdict(peer)
        parts.append(_text(_LABELS - 10, y + 4, f"{result.case} / {peer.name}", "end"))
        parts.append(f'<path d="M{_x(1)} {y}H{_x(ratio)}" stroke="{_COLOURS[verdict]}" stroke-width="10"/>')
        if peer.goal:
            parts.append(f'<path d="M{_x(peer.goal)} {y - 7}v14" stroke="#000" stroke-width="2"/>')
        parts.append(_text(_LABELS + _PLOT + 10, y + 4, f"{ratio:.3g}, {verdict}"))
    return "\n".join([*parts, "</svg>\n"])


def _x(ratio: float) -> int:
    shown = min(max(ratio, _LOWEST), _HIGHEST)
    return _LABELS + round(_PLOT * math.log(shown / _LOWEST, _HIGHEST / _LOWEST))


def _text(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
