"""What was measured."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from benchmarks.cases import Unit


@dataclass
class Measurement:
    name: str
    goal: float | None = None
    samples: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def quartiles(self) -> list[float]:
        return statistics.quantiles(self.samples, method="inclusive")

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Result:
    """A measured case, or the failure of a row, which has only our side and its error."""

    row: str
    case: str
    ours: Measurement
    peers: list[Measurement] = field(default_factory=list)
    unit: Unit = "seconds"
    flops: float | None = None

    @property
    def errors(self) -> list[str]:
        return [f"{side.name}: {side.error}" for side in (self.ours, *self.peers) if side.error]

    def ratio(self, peer: Measurement) -> float | None:
        return None if self.ours.error or peer.error else self.ours.median / peer.median

    def verdict(self, peer: Measurement) -> str:
        if (ratio := self.ratio(peer)) is None:
            return "failed"
        if peer.goal is None:
            return "no goal"
        return "met" if ratio <= peer.goal else "missed"

    def as_json(self) -> dict[str, Any]:
        peers = [
            {**self._side(peer), "ratio": self.ratio(peer), "goal": peer.goal, "verdict": self.verdict(peer)}
            for peer in self.peers
        ]
        return {"row": self.row, "case": self.case, "unit": self.unit, "ours": self._side(self.ours), "peers": peers}

    def _side(self, side: Measurement) -> dict[str, Any]:
        if side.error:
            return {"name": side.name, "error": side.error}
        rate = {"tflops": self.flops / side.median / 1e12} if self.flops else {}
        return {"name": side.name, "median": side.median, "quartiles": side.quartiles, **rate, "samples": side.samples}
