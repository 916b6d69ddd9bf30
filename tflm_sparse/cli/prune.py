"""`tflm-sparse prune`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.base.choices import DISTILL_STEPS, GOALS, SPARSITY, SPREADS
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.output import Output, counted
from tflm_sparse.pruning.progress import Item

if TYPE_CHECKING:
    from tflm_sparse.pruning.accuracy import Accuracy
    from tflm_sparse.workflows.pruned import Pruned, PrunedLayer

EXAMPLES = """\
tflm-sparse prune model.tflite --sparsity 0.7 --calibration samples.npz --eval test.npz
tflm-sparse prune model.tflite --pattern 2:4 --calibration samples.npz --distill
tflm-sparse prune model.tflite --max-flash 256KiB --calibration samples.npz
tflm-sparse prune model.tflite --max-drop 2 --calibration samples.npz --eval test.npz
"""

_METHODS = {
    "magnitude": "by magnitude",
    "refit": "refitted on the samples",
    "distilled": "refitted and distilled",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output(parser, "NAME.pruned.tflite beside the model")
    add = parser.add_argument_group("what to remove").add_argument
    add(
        "--sparsity",
        metavar="F",
        type=float,
        help=f"the share of zeros over all Conv and FC weights (default: {SPARSITY})",
    )
    add(
        "--pattern",
        metavar="P",
        default="unstructured",
        help="unstructured (the default), N:M such as 2:4, blocks of outputs x inputs such as 1x4, "
        "or channel",
    )
    add(
        "--spread",
        choices=SPREADS,
        default="global",
        help="global (the default) prunes most where it harms least",
    )
    add(
        "--layer",
        metavar="OP=F",
        type=_pin,
        action="append",
        default=[],
        help="one operator's sparsity, 0 to spare it; may be repeated",
    )

    add = parser.add_argument_group("keeping accuracy").add_argument
    add("--calibration", metavar="FILE", type=Path, help="unlabelled samples to refit on")
    add("--distill", action="store_true", help="then fine-tune on them; needs TensorFlow")
    add(
        "--steps",
        metavar="N",
        type=int,
        default=DISTILL_STEPS,
        help=f"of distillation (default: {DISTILL_STEPS})",
    )
    add("--eval", metavar="FILE", type=Path, help="samples to report accuracy or agreement on")
    add("--seed", metavar="N", type=int, default=0, help="for every random choice (default: 0)")

    add = parser.add_argument_group(
        "goals, which choose the sparsity if none is given"
    ).add_argument
    add("--max-flash", metavar="SIZE", help="the least pruning that fits, once converted")
    add("--max-drop", metavar="POINTS", type=float, help="the most pruning that loses no more")
    add("--optimize", choices=GOALS, default="balanced", help="how --max-flash converts")
    options.add_target(parser)


def run(arguments: Namespace, output: Output) -> "Pruned":
    names = "sparsity pattern spread calibration distill steps eval seed max_flash max_drop"
    result = tflm_sparse.prune(
        arguments.model,
        arguments.output,
        layer_sparsity=dict(arguments.layer),
        target=arguments.target,
        optimize=arguments.optimize,
        track=_track,
        **{name: getattr(arguments, name) for name in names.split()},
    )
    output.table(
        ("op", "type", "weights", "zeros", "spared"), map(_row, result.layers), ("op", "zeros")
    )
    output.line()
    zeros = f"{result.zeros_before:.1%} -> {result.zeros:.1%}"
    output.figure("zeros", zeros, f"{result.pattern}, {_METHODS[result.method]}")
    if result.flash is not None:
        output.figure("flash", f"{result.flash:,} B", "once converted, with its kernel code")
    if result.held_out:
        _show(result.held_out, "held-out calibration sample", output)
    if result.evaluation:
        _show(result.evaluation, "evaluation sample", output)
    if result.method == "magnitude":
        unknown = "" if result.evaluation else "Accuracy was not measured. "
        advice = "Pruning by magnitude alone can ruin a model; --calibration keeps far more."
        output.fact("warning", unknown + advice)
    for warning in result.warnings:
        output.fact("warning", warning)
    if result.missed:
        goals = "; ".join(result.missed)
        output.fact("missed", f"This is the closest result, and it was not written: {goals}.")
    if result.output:
        target = ["--target", arguments.target] * bool(arguments.target)
        optimize = ["--optimize", arguments.optimize] * (arguments.optimize != "balanced")
        output.fact("wrote", str(result.output))
        output.command("next", "convert", result.output, *target, *optimize)
    return result


def _pin(text: str) -> tuple[int, float]:
    index, _, share = text.partition("=")
    try:
        return int(index), float(share)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not like 12=0.8") from None


def _track(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    """A bar on a terminal, and one line for a log."""
    from rich.console import Console
    from rich.progress import track

    if sys.stderr.isatty():
        return track(items, description, console=Console(stderr=True), transient=True)
    Output(sys.stderr).line(f"{description}...")
    return items


def _row(layer: "PrunedLayer") -> tuple[object, ...]:
    place = cells.place(layer.subgraph, layer.op_index)
    return place, layer.type, cells.shape(layer.shape), cells.zeros(layer.zeros), layer.spared


def _show(accuracy: "Accuracy", noun: str, output: Output) -> None:
    where = f"{counted(accuracy.samples, noun)}, in LiteRT"
    if accuracy.dense is not None:
        output.figure("top-1", f"{accuracy.dense:.1f}% -> {accuracy.pruned:.1f}%", where)
    note = f"{where}; output error {accuracy.output_error:.1f}%"
    output.figure("agrees", f"{accuracy.agreement:.1f}% with dense", note)
