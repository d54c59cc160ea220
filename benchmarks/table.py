"""Results as lines of a Markdown table."""

from benchmarks.results import Measurement, Result

HEADER = [
    "| Row | Work | pydxml | Beside | Theirs | Ratio | Goal | Verdict |",
    "|---|---|---|---|---|---|---|---|",
]
LEGEND = "Figures are medians, ± half the interquartile range. A ratio is ours over theirs: lower is better."
_SCALES: dict[str, list[tuple[float, str]]] = {
    "seconds": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


def lines(result: Result) -> list[str]:
    start = result.row, result.case, _figure(result, result.ours)
    ends = [_comparison(result, peer) for peer in result.peers] or [("", "", "", "", "failed")]
    return [f"| {' | '.join((*start, *end))} |" for end in ends]


def quantity(value: float, unit: str) -> str:
    scale, symbol = next((each for each in _SCALES[unit] if value >= each[0]), _SCALES[unit][-1])
    return f"{float(f'{value / scale:.3g}'):g} {symbol}"


def _comparison(result: Result, peer: Measurement) -> tuple[str, ...]:
    ratio = result.ratio(peer)
    goal = "" if peer.goal is None else f"≤ {peer.goal:g}"
    return peer.name, _figure(result, peer), "" if ratio is None else f"{ratio:.3g}", goal, result.verdict(peer)


def _figure(result: Result, side: Measurement) -> str:
    if side.error:
        return "failed"
    low, median, high = side.quartiles
    spread = f" ± {(high - low) / 2 / median:.0%}" if median else ""
    rate = f", {result.flops / median / 1e12:.3g} TFLOP/s" if result.flops else ""
    return quantity(median, result.unit) + spread + rate
