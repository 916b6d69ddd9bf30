"""`tflm-sparse check`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.accuracy import figures
from tflm_sparse.cli.output import Output, counted, printable

if TYPE_CHECKING:
    from tflm_sparse.workflows.check import Check, Measure, ModelCheck, Share

EXAMPLES = """\
tflm-sparse check model.sparse.tflite --max-image 256KiB --max-arena 64KiB
tflm-sparse check model.sparse.tflite --reference model.tflite --eval test.npz --max-drop 2
tflm-sparse check --json > baseline.json
tflm-sparse check --baseline baseline.json --markdown >> "$GITHUB_STEP_SUMMARY"
"""
_HEADER = "", "used", "limit", "headroom", "change", "basis", "result"
_NUMBERS = _HEADER[1:5]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, nargs="?", help="default: those in the budget file")
    add("--max-image", metavar="SIZE", help="for the whole firmware's flash, such as 256KiB")
    add("--max-flash", metavar="SIZE", help="for the model and our kernels alone, without TFLM")
    add("--max-arena", metavar="SIZE", help="for the tensor arena on the target")
    add("--max-cycles", metavar="N", help="for one inference, estimated, such as 2.5M")
    add("--dense", metavar="DENSE", type=Path, help="require the same outputs as this model")
    options.add_target(parser)
    options.add_standalone(parser)
    add("--baseline", metavar="JSON", type=Path, help="show changes since an earlier check --json")
    add(
        "--config",
        metavar="FILE",
        type=Path,
        help="the budget file (default: the nearest tflm-sparse.toml, or pyproject.toml)",
    )
    add("--markdown", action="store_true", help="print Markdown, for a GitHub step summary")
    accuracy = parser.add_argument_group("accuracy")
    add = accuracy.add_argument
    add("--reference", metavar="MODEL", type=Path, help="the model from before pruning")
    add("--eval", metavar="FILE", type=Path, help=f"samples to compare on: {options.SAMPLES}")
    options.add_pixels(accuracy)
    add("--max-drop", metavar="POINTS", type=float, help="the most accuracy that may be lost")


def run(arguments: Namespace, output: Output) -> "Check":
    names = "max_image max_flash max_arena max_cycles standalone target dense"
    names += " reference eval pixels max_drop baseline config"
    result = tflm_sparse.check(
        arguments.model, **{name: getattr(arguments, name) for name in names.split()}
    )
    (_show_markdown if arguments.markdown else _show)(result, output)
    return result


def _show(result: "Check", output: Output) -> None:
    output.line(_verdict(result))
    for model in result.models:
        output.line()
        output.line(f"{model.name} on {_device(model)}")
        rows = [_HEADER, *_rows(model)]
        used = [n for n in range(len(_HEADER)) if any(row[n] != "-" for row in rows[1:])]
        header, *body = ([row[n] for n in used] for row in rows)
        output.table(header, body, right=_NUMBERS)
        output.line()
        for label, text in _facts(model):
            output.fact(label, text)
    if result.budget_file:
        output.fact("budgets", str(result.budget_file))


def _device(model: "ModelCheck") -> str:
    return model.target.name + ", standalone" * model.standalone


def _show_markdown(result: "Check", output: Output) -> None:
    def row(texts: Sequence[str]) -> None:
        output.raw(f"| {' | '.join(texts)} |")

    output.raw(f"### tflm-sparse check\n\n**{_escape(_verdict(result))}**\n")
    for model in result.models:
        mark = ":white_check_mark:" if model.passed else ":x:"
        output.raw(f"#### {mark} {_escape(model.name)} on {_device(model)}\n")
        row(_HEADER)
        row(["---:" if name in _NUMBERS else "---" for name in _HEADER])
        for *numbers, verdict in _rows(model):
            row([*numbers, f"**{verdict}**" if verdict.isupper() else verdict])
        output.raw()
        for label, text in _facts(model):
            output.raw(f"- **{label}**: {_escape(text)}")
        output.raw()


def _escape(text: str) -> str:
    """Keeps names from being read as Markdown, HTML, emoji or mentions."""
    return re.sub(r"[\\`*_~\[\]<>|&#$@!]|:(?! )", r"\\\g<0>", printable(text))


def _measures(model: "ModelCheck") -> dict[str, "Measure"]:
    measures = {"image": model.image, "flash": model.flash, "arena": model.arena}
    return measures | {model.target.unit: model.cycles} if model.cycles else measures


def _rows(model: "ModelCheck") -> Iterator[Sequence[str]]:
    for name, measure in _measures(model).items():
        unit = "" if measure is model.cycles else " B"
        limit = headroom = verdict = "-"
        if measure.limit is not None:
            limit, headroom = f"{measure.limit:,}{unit}", f"{measure.headroom:,}{unit}"
            verdict = "OVER" if measure.over else "ok"
        change = "-" if measure.change is None else f"{measure.change:+,}{unit}"
        yield name, f"{measure.used:,}{unit}", limit, headroom, change, measure.basis, verdict
    if model.parity:
        yield "parity", *"----", "measured", "DIFFERS" if model.parity.mismatch else "ok"
    if gate := model.accuracy:
        drop, limit, headroom = gate.measured.drop, "-", "-"
        if gate.limit is not None:
            limit, headroom = f"{gate.limit:.2f}", f"{gate.limit - drop:.2f}"
        verdict = "ok" if gate.passed else "RUINED" if gate.ruin else "OVER"
        yield "points lost", f"{drop:.2f}", limit, headroom, "-", "measured", verdict


def _facts(model: "ModelCheck") -> Iterator[tuple[str, str]]:
    usage = model.footprint
    image, before = usage.image, usage.dense_image.total
    rest = "start-up code" if model.standalone else "interpreter"
    parts = {"model": image.model, "our kernels": image.kernels}
    parts |= {"stock kernels": image.stock_kernels, rest: image.interpreter}
    text = " + ".join(f"{name} {size:,}" for name, size in parts.items() if size) + " B"
    yield "image", text + f"; the original is {before:,} B" * (before != image.total)
    if model.flash.limit is not None:
        left_out = " and ".join(name for name in ("stock kernels", rest) if parts[name])
        size = image.total - model.flash.used
        yield "flash", f"leaves out {size:,} B of {left_out}; --max-image counts that too"
    if usage.kernel_stack_bytes:
        yield "stack", f"at most {usage.kernel_stack_bytes:,} B in our kernels"
    if model.parity and model.parity.mismatch:
        yield "parity", f"differs at {model.parity.mismatch}"
    elif model.parity and model.parity.not_run:
        yield "parity", f"layers only; the whole model was not run: {model.parity.not_run}"
    if gate := model.accuracy:
        yield "samples", f"{gate.measured.samples:,}, in LiteRT, against the reference"
        for label, value, note in figures(gate.measured):
            yield label, "; ".join(filter(None, (value, note)))
        yield from (("ruined", sign) for sign in gate.ruin)
    for name, measure in _measures(model).items():
        if measure.responsible:
            yield "over", f"{name}: {', '.join(map(_share, measure.responsible))}"
    for note in model.notes:
        yield "note", note


def _share(share: "Share") -> str:
    place = cells.place(share.subgraph, share.op_index)
    change = f" ({share.change:+,})" if share.change else ""
    return f"op {place} {share.type} {share.used:,}{change}"


def _verdict(result: "Check") -> str:
    models = result.models
    if not result.passed:
        failed = [model for model in models if not model.passed]
        faults = "; ".join(f"{model.name}: {', '.join(_faults(model))}" for model in failed[:3])
        return f"FAILED: {len(failed)} of {counted(len(models), 'model')}. {faults}"
    limits = sum(m.limit is not None for model in models for m in _measures(model).values())
    if not limits and not any(model.parity or model.accuracy for model in models):
        return (
            "No limits were set. Give --max-image, --max-arena or --max-cycles, or a budget file."
        )
    return f"Passed: {counted(len(models), 'model')} within budget"


def _faults(model: "ModelCheck") -> Iterator[str]:
    for name, measure in _measures(model).items():
        if measure.headroom is not None and measure.over:
            yield f"{name} over by {-measure.headroom:,}{' B' * (measure is not model.cycles)}"
    if model.parity and model.parity.mismatch:
        yield "its outputs differ"
    if model.accuracy and not model.accuracy.passed:
        yield "it loses too much accuracy"
