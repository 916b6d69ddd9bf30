"""`tflm-sparse prune`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.base.choices import BITS, DISTILL_STEPS, GOALS, SPARSITY, SPREADS
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.accuracy import figures
from tflm_sparse.cli.output import Output, counted
from tflm_sparse.pruning.progress import Item

if TYPE_CHECKING:
    from tflm_sparse.pruning.accuracy import Accuracy
    from tflm_sparse.workflows.pruned import Pruned, PrunedLayer

EXAMPLES = """\
tflm-sparse prune model.tflite --sparsity 0.7 --calibration samples.npz --eval test.npz
tflm-sparse prune model.tflite --sparsity 0.5 --bits 4 --calibration images/ --pixels unit
tflm-sparse prune model.tflite --pattern 2:4 --calibration samples.npz --distill
tflm-sparse prune model.tflite --max-flash 256KiB --max-cycles 10M --calibration samples.npz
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
        "--bits",
        type=int,
        choices=BITS,
        help="for each weight (default: 8, but a search for --max-flash tries both)",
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

    samples = parser.add_argument_group(f"keeping accuracy, with samples as {options.SAMPLES}")
    add = samples.add_argument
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
    options.add_pixels(samples)
    add("--trust-samples", action="store_true", help="even if they hardly exercise the model")
    add("--magnitude", action="store_true", help="prune without samples, which can ruin a model")
    add("--seed", metavar="N", type=int, default=0, help="for every random choice (default: 0)")

    add = parser.add_argument_group(
        "goals, which choose the sparsity if none is given"
    ).add_argument
    add("--max-flash", metavar="SIZE", help="the least pruning that fits, once converted")
    add("--max-cycles", metavar="N", help="the least pruning that is as fast, such as 10M")
    add("--max-arena", metavar="SIZE", help="remove channels until the activations fit")
    add("--max-drop", metavar="POINTS", type=float, help="the most pruning that loses no more")
    add("--optimize", choices=GOALS, default="balanced", help="how the goals convert")
    options.add_target(parser)


def run(arguments: Namespace, output: Output) -> "Pruned":
    names = (
        "sparsity bits pattern spread calibration magnitude distill steps eval pixels "
        "trust_samples seed max_flash max_arena max_cycles max_drop target optimize"
    )
    result = tflm_sparse.prune(
        arguments.model,
        arguments.output,
        layer_sparsity=dict(arguments.layer),
        track=_track,
        **{name: getattr(arguments, name) for name in names.split()},
    )
    header = "op", "type", "weights", "zeros", "bits", "spared"
    output.table(header, map(_row, result.layers), ("op", "zeros", "bits"))
    output.line()
    zeros = f"{result.zeros_before:.1%} -> {result.zeros:.1%}"
    scope = "of the Conv and FC weights only" * bool(result.unhandled)
    how = f"{result.pattern}{', four bits' * (result.bits == 4)}, {_METHODS[result.method]}"
    output.figure("zeros", zeros, scope, how)
    if result.held_out:
        _show(result.held_out, "held-out calibration sample", output)
    if result.evaluation:
        _show(result.evaluation, "evaluation sample", output)
    _show_goals(result, output)
    for warning in result.warnings:
        output.fact("warning", warning)
    if result.missed:
        faults = "; ".join(result.missed)
        if all(goal.met for goal in result.goals):
            remedy = "Prune less, or say with --max-drop how many points it may lose."
            output.fact("ruined", f"The model was not written: {faults}. {remedy}")
        else:
            output.fact("missed", f"This is the closest result, and it was not written: {faults}.")
    if result.output:
        target = ["--target", arguments.target] * bool(arguments.target)
        optimize = ["--optimize", arguments.optimize] * (arguments.optimize != "balanced")
        arena = ["--max-arena", arguments.max_arena] * bool(arguments.max_arena)
        output.fact("wrote", str(result.output))
        output.command("next", "convert", result.output, *target, *optimize, *arena)
    return result


def _pin(text: str) -> tuple[int, float]:
    index, _, share = text.partition("=")
    try:
        return int(index), float(share)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not like 12=0.8") from None


def _track(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    """The items, with progress shown as a bar on a terminal, or as one line in a log."""
    from rich.console import Console
    from rich.progress import track

    if sys.stderr.isatty():
        return track(items, description, console=Console(stderr=True), transient=True)
    Output(sys.stderr).line(f"{description}...")
    return items


def _row(layer: "PrunedLayer") -> tuple[object, ...]:
    place = cells.place(layer.subgraph, layer.op_index)
    shape = " -> ".join(map(cells.shape, dict.fromkeys([layer.shape_before, layer.shape])))
    return place, layer.type, shape, cells.zeros(layer.zeros), layer.bits or "", layer.spared


def _show(accuracy: "Accuracy", noun: str, output: Output) -> None:
    where = f"{counted(accuracy.samples, noun)}, in LiteRT"
    for label, value, note in figures(accuracy):
        output.figure(label, value, where, note)
        where = ""


def _show_goals(result: "Pruned", output: Output) -> None:
    goals = {goal.name: goal for goal in result.goals}

    def verdict(name: str, unit: str) -> str:
        if goal := goals.get(name):
            return f"{'meets' if goal.met else 'MISSES'} the goal of {goal.limit:,.12g}{unit}"
        return ""

    converted = f"estimated for {result.target.name}, once converted"
    for name, used in ("flash", result.flash), ("arena", result.arena), ("cycles", result.cycles):
        if used is not None:
            unit = f" {result.target.unit}" if name == "cycles" else " B"
            output.figure(name, f"{used:,}{unit}", verdict(name, unit), converted)
            converted = ""
    if "drop" in goals:
        output.figure("drop", f"{goals['drop'].result:.2f} points", verdict("drop", ""))
