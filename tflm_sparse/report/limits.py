"""Why a model does not gain more, in sentences."""

from collections.abc import Iterator

from tflm_sparse.report.conversion import Flash, Speed
from tflm_sparse.report.inspection import Inspection, LayerInspection

_WELL_PRUNED = 0.6
_WORTH_SAYING = 0.02
"""The least share of the converted model's bytes or cycles that is worth a sentence."""


def limits(result: Inspection) -> Iterator[str]:
    if result.flash is None:
        return
    yield from map(str, result.unhandled)
    if result.zeros is None:
        yield "No Conv or FullyConnected layer can be converted, so only the container can shrink."
    elif result.zeros < _WELL_PRUNED:
        yield (
            f"{result.zeros:.0%} of the Conv and FullyConnected weights are zero. "
            "`tflm-sparse prune` makes more of them so, at some cost in accuracy."
        )
    yield from _size_limits(result, result.flash)
    if result.speed:
        yield from _speed_limits(result, result.speed)


def _size_limits(result: Inspection, flash: Flash) -> Iterator[str]:
    notable = _WORTH_SAYING * flash.converted
    whole = [layer for layer in result.layers if layer.choice in ("dense", "packed")]
    if (size := sum(layer.bytes for layer in whole)) > notable:
        yield (
            f"Layers that keep every weight ({len(whole)} of {len(result.layers)}) take "
            f"{size:,} B, {size / flash.converted:.0%} of the converted file."
        )
    if (spare := sum(_above_best(layer, "bytes") for layer in result.layers)) > notable:
        yield (
            f"The default spends about {spare:,} B to be faster or to link less code. "
            "Try `--optimize size`."
        )


def _speed_limits(result: Inspection, speed: Speed) -> Iterator[str]:
    notable = _WORTH_SAYING * speed.converted
    depthwise = sum(layer.cycles for layer in result.layers if layer.type == "DEPTHWISE_CONV_2D")
    others = speed.converted - sum(layer.cycles for layer in result.layers)
    for what, cycles in (("Depthwise layers", depthwise), ("Other operators", others)):
        if cycles > 5 * notable:
            share = cycles / speed.converted
            yield f"{what} take {share:.0%} of the converted model's {speed.unit}."
    if (spare := sum(_above_best(layer, "cycles") for layer in result.layers)) > notable:
        yield (
            f"Larger formats would save about {spare / speed.converted:.0%} of the {speed.unit}. "
            "Try `--optimize speed`."
        )


def _above_best(layer: LayerInspection, figure: str) -> int:
    """How far the chosen candidate is from the best that is no larger than dense."""
    dense = layer.candidate("dense")
    chosen = next((each for each in layer.candidates if each.chosen), None)
    if not (dense and chosen):
        return 0
    rivals = [each for each in layer.candidates if each.bytes <= max(dense.bytes, chosen.bytes)]
    return int(getattr(chosen, figure) - min(getattr(each, figure) for each in rivals))
