"""The targets, and the tables that hold a run against them and against the release."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

# A ratio to the release that is this close to 1 counts as no change.
TOLERANCE = 0.05


@dataclass(frozen=True)
class Target:
    measure: str
    unit: str
    must: float | None = None
    aim: float | None = None
    more_is_better: bool = False

    def judge(self, figure: float, bound: float | None) -> str:
        if bound is None:
            return ""
        reached = figure >= bound if self.more_is_better else figure <= bound
        return f"{'>=' if self.more_is_better else '<='} {bound:g}: {'pass' if reached else 'MISS'}"


TARGETS = {
    "cpu": Target("CPU per upload, against inflating it", "x", 4, 2.5),
    "cpu_alone": Target("The same, against inflating it on an idle machine", "x"),
    "cpu_peer": Target("CPU per upload, against Pyroscope", "x less", 5, 10, True),
    "size": Target("Data directory, against the gzipped files", "x smaller", 25, 40, True),
    "timeline": Target("Bytes per timed record", "", 8, 4),
    "latency": Target("Median acknowledgement, against fdatasync + CPU", "x", 3, 1.5),
    "flame_pprof": Target("Flame graph, against go tool pprof", "x faster", 50, 200, True),
    "flame_peer": Target("Flame graph of the fleet, against Pyroscope", "x faster", 5, 20, True),
    "growth_warm": Target("Query over ten times the instances", "x", 2, 1.2),
    "growth_first": Target("The same, first after a restart", "x", 2, 1.2),
    "peak": Target("Peak memory under the fleet load", " MiB", 256),
    "peak_peer": Target("Peak memory, against Pyroscope", "x less", None, 10, True),
    "idle": Target("Idle memory", " MiB", 25),
    "idle_peer": Target("Idle memory, against Pyroscope", "x less", None, 10, True),
    "stall": Target("p99 acknowledgement during maintenance and a heavy query", " ms"),
}


def milliseconds(duration_ns: float) -> str:
    return f"{duration_ns / 1e6:.{0 if duration_ns >= 1e8 else 1 if duration_ns >= 1e7 else 3}f} ms"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.1f} MiB"


def cpu_cell(ours_ns: float, theirs_ns: float) -> str:
    return f"{milliseconds(ours_ns)} / {milliseconds(theirs_ns)}: {theirs_ns / ours_ns:.1f}x"


def growth_cell(small: list[float], large: list[float]) -> str:
    """Each has a figure for each build."""
    return " / ".join(f"{after / before:.1f}x" for before, after in zip(small, large))


def table(rows: list[list[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


@dataclass
class Comparison:
    """One measure, of which less is better. Each round gives a pair: this build's figure and the release's."""

    measure: str
    show: Callable[[float], str]
    pairs: list[tuple[float, float]] = field(default_factory=list)

    def ratios(self) -> list[float]:
        """Sorted. A CPU time that is too short for the kernel to count is 0."""
        return sorted(ours / theirs if theirs else math.inf if ours else 1 for ours, theirs in self.pairs)

    def spread(self) -> tuple[float, float]:
        """The least and the greatest ratio, without the outer fifths."""
        ratios = self.ratios()
        return ratios[len(ratios) // 5], ratios[-1 - len(ratios) // 5]

    def verdict(self) -> str:
        """A change counts only if the rounds agree on its direction."""
        ratio, (least, greatest) = median(self.ratios()), self.spread()
        if ratio > 1 + TOLERANCE:
            return "WORSE" if least > 1 else "unclear"
        return "better" if ratio < 1 - TOLERANCE and greatest < 1 else "no worse"

    def cells(self) -> list[str]:
        return [self.measure, *(self.show(median(figures)) for figures in zip(*self.pairs)),
                f"{median(self.ratios()):.2f}", "{:.2f} to {:.2f}".format(*self.spread()), self.verdict()]


class Report:
    def __init__(self) -> None:
        self.figures: dict[str, tuple[float, str]] = {}
        self.side_by_side: list[list[str]] = []
        self.against_release: list[Comparison] = []
        self.sections: list[str] = []

    def add(self, name: str, figure: float, basis: str) -> None:
        self.figures[name] = figure, basis

    def _targets(self) -> str:
        rows = [["Measure", "Figure", "Must", "Aim", "From"]]
        for name, target in TARGETS.items():
            if name in self.figures:
                figure, basis = self.figures[name]
                rows.append([target.measure, f"{figure:.2f}{target.unit}", target.judge(figure, target.must),
                             target.judge(figure, target.aim), basis])
            else:
                rows.append([target.measure, "not measured", "", "", ""])
        return table(rows)

    def _release(self) -> str:
        verdicts = [row.verdict() for row in self.against_release]
        rows = [["Against the release", "This build", "Release", "Ratio", "Spread", "Verdict"],
                *(row.cells() for row in self.against_release)]
        return (f"{table(rows)}\n\nOf {len(verdicts)} measures, {verdicts.count('WORSE')} are worse than the release's"
                f" by over {TOLERANCE:.0%}, and {verdicts.count('unclear')} are too noisy to tell.")

    def __str__(self) -> str:
        """Empty if nothing was measured."""
        parts = [self._targets()] if self.figures else []
        if self.side_by_side:
            parts.append(table([["Fleet load", "Stackwell", "Pyroscope"], *self.side_by_side]))
        if self.against_release:
            parts.append(self._release())
        return "\n\n".join(parts + self.sections)
