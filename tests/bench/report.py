"""The targets, and the table that holds a run against them."""

from dataclasses import dataclass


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


def table(rows: list[list[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


class Report:
    def __init__(self) -> None:
        self.figures: dict[str, tuple[float, str]] = {}
        self.side_by_side: list[list[str]] = []

    def add(self, name: str, figure: float, basis: str) -> None:
        self.figures[name] = figure, basis

    def __str__(self) -> str:
        rows = [["Measure", "Figure", "Must", "Aim", "From"]]
        for name, target in TARGETS.items():
            if name in self.figures:
                figure, basis = self.figures[name]
                rows.append([target.measure, f"{figure:.2f}{target.unit}", target.judge(figure, target.must),
                             target.judge(figure, target.aim), basis])
            else:
                rows.append([target.measure, "not measured", "", "", ""])
        if not self.side_by_side:
            return table(rows)
        return table(rows) + "\n\n" + table([["Fleet load", "Stackwell", "Pyroscope"], *self.side_by_side])
