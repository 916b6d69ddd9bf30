"""Measures what `prune` loses and saves, as a Markdown table. Exits 1 if a target is missed.

Pruned models are kept in --folder, and only those that it lacks are fitted. Accuracy, sizes, cycles
and the plot are always measured anew. After a change to pruning, delete the models; after a change
to the compiler, delete those with `cycles` in their names, which were fitted to its estimates.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import markdown_table
from matplotlib import rcParams
from matplotlib.figure import Figure

import tflm_sparse
from tflm_sparse.base.files import write_atomically
from tflm_sparse.compiler.load import open_model
from tflm_sparse.pruning.accuracy import Judge
from tflm_sparse.pruning.exercise import examine
from tflm_sparse.pruning.progress import silently
from tflm_sparse.run import samples

MAGNITUDE, FIT, DISTILL = "magnitude", "calibration", "distill"


@dataclass(frozen=True)
class Case:
    method: str
    bits: int
    amount: "str | Case"
    """A sparsity such as "50%", a pattern such as "2:4", cycles such as "9M", or a rival case.

    A case with a rival is given its cycles, and must lose fewer points.
    """
    most_drop: float | None = None
    most_bytes: int | None = None

    @property
    def goal(self) -> str:
        if isinstance(self.amount, Case):
            return f"cycles of {self.amount.amount}"
        return f"{self.amount} cycles" if self.amount.endswith("M") else self.amount

    @property
    def name(self) -> str:
        goal = self.goal.replace(":", "of").replace("%", "").replace(" ", "-")
        return f"{goal}-{self.bits}bit-{self.method}"


PLAIN = Case(FIT, 8, "70%", 15)
CASES = {
    "resnet8": [
        *(Case(MAGNITUDE, 8, zeros) for zeros in ("50%", "70%", "80%", "2:4")),
        *(Case(MAGNITUDE, 4, zeros) for zeros in ("0%", "50%")),
        Case(FIT, 8, "50%", 1.5),
        Case(FIT, 8, "70%", 3.5),
        Case(FIT, 8, "80%", 8),
        Case(FIT, 8, "2:4", 4.5),
        Case(FIT, 4, "0%"),
        Case(FIT, 4, "50%", 2, 36_000),
        Case(FIT, 4, "70%", 3.5, 27_500),
        Case(FIT, 4, "80%"),
        Case(FIT, 4, "10.5M", 4),
        Case(DISTILL, 4, "50%"),
        Case(DISTILL, 4, "70%"),
        Case(DISTILL, 8, "50%", 1),
        Case(DISTILL, 8, "70%", 2),
        Case(DISTILL, 8, "80%", 4),
        Case(DISTILL, 8, "2:4", 2),
    ],
    "mobilenetv2": [
        Case(MAGNITUDE, 8, "50%"),
        Case(MAGNITUDE, 4, "0%"),
        Case(FIT, 4, "50%"),
        Case(FIT, 4, "55%", 5.5, 1_450_000),
        Case(FIT, 4, "60%"),
        Case(FIT, 8, "50%", 3),
        Case(FIT, 8, "55%"),
        PLAIN,
        Case(FIT, 8, PLAIN),
    ],
}
MOST_FIT_SECONDS = {"resnet8": 30, "mobilenetv2": 660}
"""The most CPU time on one AMD EPYC core: twice what the eight-bit fit of release 0.1.0 takes."""


@dataclass(frozen=True)
class Point:
    top1: float
    drop: float
    bytes: int
    """The size of the file after `convert --optimize size`."""
    cycles: int
    """The estimated cycles on Cortex-M4, after the default conversion."""


def measure(model: Path, judge: Judge) -> Point:
    small, usual = (
        tflm_sparse.convert(model, optimize=goal, verify=False, write=False).data
        for goal in ("size", "balanced")
    )
    accuracy, cycles = judge(open_model(model)), tflm_sparse.check(usual).models[0].cycles
    return Point(accuracy.pruned, accuracy.drop, len(small), cycles.used)


def most_cycles(case: Case, points: dict[Case, Point]) -> int | None:
    if isinstance(case.amount, Case):
        return points[case.amount].cycles
    return round(float(case.amount[:-1]) * 1e6) if case.amount.endswith("M") else None


def fit(arguments: argparse.Namespace, case: Case, cycles: int | None, path: Path) -> None:
    """Keeps the model, ruined or not, and beside it the fit's time and its held-out error."""
    if cycles:
        options = {"max_cycles": cycles}
    elif ":" in case.amount:
        options = {"pattern": case.amount}
    else:
        options = {"sparsity": int(case.amount[:-1]) / 100}
    start = time.process_time()
    result = tflm_sparse.prune(
        arguments.model.read_bytes(),
        bits=case.bits,
        magnitude=case.method == MAGNITUDE,
        calibration=None if case.method == MAGNITUDE else arguments.calibration,
        distill=case.method == DISTILL,
        **options,
    )
    notes = {
        "seconds": time.process_time() - start,
        "held_out_error": result.held_out and result.held_out.output_error,
    }
    write_atomically(path, result.data)
    write_atomically(path.with_suffix(".json"), json.dumps(notes).encode())


def cell(value: float | None, limit: float | None, form: str) -> str:
    if value is None:
        return ""
    goal = "" if limit is None else f" ({limit:{form}}{', missed' * (value > limit)})"
    return f"{value:{form}}{goal}"


def cells(name: str, case: Case, points: dict[Case, Point], notes: Path) -> Iterator[str]:
    point, drop, cycles = points[case], case.most_drop, most_cycles(case, points)
    if isinstance(case.amount, Case):
        drop = points[case.amount].drop - 1e-6
    fitted = json.loads(notes.read_text()) if notes.exists() and case.method != MAGNITUDE else {}
    is_timed = case.method == FIT and not cycles
    yield from (case.method, str(case.bits), case.goal, cell(point.drop, drop, ".1f"))
    yield cell(point.bytes, case.most_bytes, ",")
    yield cell(point.cycles / 1e6, cycles and cycles / 1e6, ".1f")
    yield cell(fitted.get("held_out_error"), None, ".1f")
    yield cell(fitted.get("seconds"), MOST_FIT_SECONDS[name] if is_timed else None, ".0f")


def plot(dense: Point, points: dict[Case, Point], path: Path) -> None:
    lines: dict[str, list[Point]] = {}
    for case, point in points.items():
        how = "magnitude" if case.method == MAGNITUDE else f"--{case.method}"
        if case.bits == 4 and case.method == MAGNITUDE:
            how = "rounded to nearest"
        if "cycles" in case.goal:
            lines[f"{case.bits} bits, --max-cycles"] = [point]
        elif "%" in case.goal:
            lines.setdefault(f"{case.bits} bits, {how}", []).append(point)
    figure = Figure((9, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    units = {
        "File after convert --optimize size (kB)": lambda point: point.bytes / 1e3,
        "Cortex-M4 cycles after convert (millions, estimated)": lambda point: point.cycles / 1e6,
    }
    for axes, (label, place) in zip(panels, units.items(), strict=True):
        axes.plot(place(dense), dense.top1, "k*", markersize=11, label="dense int8")
        for name, line in lines.items():
            style = "D" if "cycles" in name else "o-" if name.startswith("4") else "s--"
            axes.plot([*map(place, line)], [it.top1 for it in line], style, ms=4, label=name)
        axes.set(xlabel=label, ylim=(dense.top1 - 22, dense.top1 + 2))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Top-1 accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pruning"})
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=CASES)
    for name in "model", "calibration", "evaluation":
        parser.add_argument(name, type=Path)
    parser.add_argument("--folder", type=Path, default=Path("build/pruning"))
    parser.add_argument("--kept", action="store_true", help="leave out the models that it lacks")
    parser.add_argument("--plot", type=Path, help="an .svg of accuracy against flash and cycles")
    arguments = parser.parse_args()

    model = open_model(arguments.model)
    judge = Judge(examine(model, samples.load(arguments.evaluation, model), silently), silently)
    dense, points, rows = measure(arguments.model, judge), {}, []
    figures = "Points lost", "File, B", "Cycles, M", "Held-out error, %", "CPU, s"
    markdown_table.header("Method", "Bits", "Goal", *figures)
    for case in CASES[arguments.name]:
        path = arguments.folder / f"{arguments.name}-{case.name}.tflite"
        if not path.exists() and not arguments.kept:
            fit(arguments, case, most_cycles(case, points), path)
        if path.exists():
            points[case] = measure(path, judge)
            rows.append([*cells(arguments.name, case, points, path.with_suffix(".json"))])
            markdown_table.row(*rows[-1])
    print(f"\nDense: {dense.top1:.1f}%, {dense.bytes:,} B, {dense.cycles / 1e6:.1f}M cycles.")
    if arguments.plot:
        plot(dense, points, arguments.plot)
    sys.exit(any("missed" in text for row in rows for text in row))


if __name__ == "__main__":
    main()
