"""What `convert` and `inspect` both print: the gains, the advice, and the layers that matter."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from tflm_sparse.cli import cells
from tflm_sparse.cli.output import Output, counted

if TYPE_CHECKING:
    from tflm_sparse.report.conversion import Conversion, Flash, LayerReport
    from tflm_sparse.report.inspection import Inspection, LayerInspection

Row = TypeVar("Row", "LayerReport", "LayerInspection")
_FEW_LAYERS = 4
_FEW_KINDS = 3


def show_gains(result: "Conversion | Inspection", output: Output, verbose: bool) -> None:
    """Prints the image, the RAM and the time, each before and after."""
    if not (flash := result.flash):
        return
    core, file = result.target.name, cells.change(flash.dense, flash.converted)
    if flash.input != flash.dense:
        output.figure("input", f"{flash.input:,} B", "what follows compares with its dense form")
    if image := result.image:
        before, after = image.dense.total, image.converted.total
        note = f"{_share(before, after)}; the whole firmware on {core}, estimated"
        output.figure("image", f"{cells.change(before, after)} B", note)
    causes = _causes(flash) if verbose else ""
    output.figure("file", f"{file} B", _share(flash.dense, flash.converted), causes)
    if arena := result.target_arena:
        note = f"{_share(arena.dense, arena.converted)}; the arena on {core}, estimated"
        output.figure("RAM", f"{cells.change(arena.dense, arena.converted)} B", note)
    if verbose and (arena := result.arena):
        method = f"the arena on the 64-bit host, {'measured' if arena.measured else 'estimated'}"
        output.figure("", f"{cells.change(arena.dense, arena.converted)} B", method)
    if speed := result.speed:
        gain = f"{speed.dense / speed.converted:.2f}x as fast as {result.target.stock.name}"
        value = f"{cells.brief(speed.dense)} -> {cells.brief(speed.converted)}"
        output.figure("time", value, f"{gain}; {speed.unit}, estimated")
    elif result.image and not result.target.timing:
        output.figure("time", "unknown", f"no speed is promised for --target {core}")


def show_advice(result: "Conversion | Inspection", output: Output) -> None:
    for advice in result.advice:
        output.fact("try", f"for {advice.gain}:")
        output.command("", *advice.command)


def show_builtin(result: "Conversion | Inspection", output: Output, verbose: bool) -> None:
    """Names the operators other than layers that are left to TFLM, the slowest kinds first."""
    kinds: dict[tuple[str, str], list[int]] = {}
    for operator in result.builtin:
        kinds.setdefault((operator.type, operator.reason), []).append(operator.cycles)
    ranked = sorted(kinds.items(), key=lambda item: -sum(item[1]))
    for (name, reason), cycles in ranked[: None if verbose else _FEW_KINDS]:
        share = f", {sum(cycles) / result.speed.converted:.0%} of the time" if result.speed else ""
        output.fact("builtin", f"{len(cycles)} x {name}{share}: {reason}")
    if not verbose and len(ranked) > _FEW_KINDS:
        output.fact("", f"and {counted(len(ranked) - _FEW_KINDS, 'kind')} more")


def that_matter(layers: Sequence[Row], verbose: bool) -> list[Row]:
    """The layers with the largest share of the bytes or of the time, in their order."""
    size, time = (sum(getattr(each, f) for each in layers) or 1 for f in ("bytes", "cycles"))
    ranked = sorted(layers, key=lambda layer: -max(layer.bytes / size, layer.cycles / time))
    shown = set(
        map(id, ranked if verbose or len(ranked) <= _FEW_LAYERS + 1 else ranked[:_FEW_LAYERS])
    )
    return [layer for layer in layers if id(layer) in shown]


def show_rest(shown: int, layers: int, output: Output) -> None:
    if shown < layers:
        output.line(f"These {shown} of {layers} layers take the most. --verbose shows all.")


def _share(before: int, after: int) -> str:
    if before >= 2 * after:
        return f"{before / after:.1f}x smaller"
    return f"{abs(after / before - 1):.0%} {'smaller' if after <= before else 'larger'}"


def _causes(flash: "Flash") -> str:
    savings = {
        "sparsity": flash.sparsity,
        "dead channels": flash.dead_channels,
        "container": flash.container,
    }
    return ", ".join(f"{cause} {-saved:+,}" for cause, saved in savings.items() if saved)
