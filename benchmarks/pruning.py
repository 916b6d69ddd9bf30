"""Measures the accuracy that `prune` loses, as a Markdown table. Exits 1 if a target is missed.

Pruned models are kept in --folder. A later run measures those that it finds there, so delete them
after a change to pruning.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import markdown_table
import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

import tflm_sparse
from tflm_sparse.compiler.load import open_model
from tflm_sparse.pruning.accuracy import Accuracy, Judge
from tflm_sparse.pruning.progress import silently
from tflm_sparse.run import samples

METHODS = ("magnitude", "--calibration", "--distill")
# The most points of top-1 that may be lost with --calibration and, where given, with --distill.
TARGETS = {
    "resnet8": {"50%": (1.5, 1), "70%": (3.5, 2), "80%": (8, 4), "2:4": (4.5, 2)},
    "mobilenetv2": {"50%": (3,), "70%": (15,)},
}


@dataclass(frozen=True)
class Point:
    zeros: str
    method: str
    accuracy: Accuracy
    flash: int
    target: float | None

    @property
    def missed(self) -> bool:
        return self.target is not None and self.accuracy.drop > self.target

    def __str__(self) -> str:
        goal = "" if self.target is None else f" ({self.target:g}{', missed' * self.missed})"
        return f"{self.accuracy.drop:.1f}{goal}"


def pruned(arguments: argparse.Namespace, zeros: str, method: str) -> Path:
    path = (
        arguments.folder / f"{arguments.name}-{zeros.replace(':', 'of')}-{method.strip('-')}.tflite"
    )
    if not path.exists():
        amount = {"pattern": zeros} if ":" in zeros else {"sparsity": int(zeros[:-1]) / 100}
        calibration = None if method == "magnitude" else arguments.calibration
        tflm_sparse.prune(
            arguments.model, path, calibration=calibration, distill=method == "--distill", **amount
        )
    return path


def flash(model: Path) -> int:
    return tflm_sparse.convert(model, optimize="size", verify=False, write=False).flash.converted


def plot(points: list[Point], dense_flash: int, path: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="File after convert --optimize size (kB)", ylabel="Top-1 accuracy (%)")
    for method in dict.fromkeys(point.method for point in points):
        line = [point for point in points if point.method == method and "%" in point.zeros]
        sizes = [size / 1000 for size in (dense_flash, *(point.flash for point in line))]
        accuracies = [line[0].accuracy.dense, *(point.accuracy.pruned for point in line)]
        axes.plot(sizes, accuracies, marker="o", label=method)
    for label, *place in zip(
        ["dense", *(point.zeros for point in line)], sizes, accuracies, strict=True
    ):
        axes.annotate(label, place, (0, 7), textcoords="offset points", ha="center")
    axes.set_ylim(0, 100)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pruning"})
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TARGETS)
    for name in "model", "calibration", "evaluation":
        parser.add_argument(name, type=Path)
    parser.add_argument("--folder", type=Path, default=Path("build/pruning"))
    parser.add_argument("--plot", type=Path, help="an .svg of accuracy against flash")
    arguments = parser.parse_args()

    dense = open_model(arguments.model)
    tests = samples.load(arguments.evaluation, dense.inputs[0])
    judge, points = Judge(dense, tests, np.arange(len(tests)), silently), []
    markdown_table.header("Zeros", *METHODS)
    for zeros, targets in TARGETS[arguments.name].items():
        row = []
        for method, target in zip(METHODS, (None, *targets), strict=False):
            path = pruned(arguments, zeros, method)
            row.append(Point(zeros, method, judge(open_model(path)), flash(path), target))
        markdown_table.row(zeros, *row)
        points += row
    print(f"\nDense: {points[0].accuracy.dense:.1f}% of {len(tests):,} samples.")
    if arguments.plot:
        plot(points, flash(arguments.model), arguments.plot)
    sys.exit(any(point.missed for point in points))


if __name__ == "__main__":
    main()
