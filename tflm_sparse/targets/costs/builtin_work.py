"""The work of a stock operator, as the number of times that each of its kernel's loops goes round.

Counting the loops as the library writes them is what lets one price for each carry over to shapes
that were never measured.
"""

import math

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Padding, Tensor, support
from tflm_sparse.ops.layers import Geometry
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs.builtin_layer_work import Counts, layer_work

_DATA_INPUT = {
    "ASSIGN_VARIABLE": 1,
    "EMBEDDING_LOOKUP": 1,
    "FILL": 1,
    "SELECT_V2": 1,
    "SPLIT": 1,
    "TRANSPOSE_CONV": 2,
}
"""The position of the input whose type chooses the kernel, where it is not the first."""
_UNTYPED = support.codes("CALL_ONCE IF VAR_HANDLE WHILE")
_JOINS = support.codes("CONCATENATION PACK")
_SPLITS = support.codes("SPLIT SPLIT_V UNPACK")
_WORD = 4


def work(operator: Operator, target: Target) -> tuple[str, Counts]:
    """Returns the name of the kernel that runs `operator`, such as "ADD int8", and its counts."""
    name, counts = layer_work(operator, target) or _other_work(operator)
    return name, {"call": 1, **{loop: count for loop, count in counts.items() if count > 0}}


def _other_work(operator: Operator) -> tuple[str, Counts]:
    name, outputs = operator.name, operator.outputs
    made_from_handle = name in ("READ_VARIABLE", "TFLM_DECODE") and outputs
    source = outputs[0] if made_from_handle else operator.input(_DATA_INPUT.get(name, 0))
    if source is None or operator.code in _UNTYPED:
        return name, {}
    output = outputs[0] if outputs else source
    kernel = f"{name} {source.type_name}"
    if output.type != source.type:
        kernel += f" to {output.type_name}"
    if operator.code in support.BROADCASTING and (other := operator.input(1)):
        if source.size == other.size == output.size:
            return kernel, {"output": output.size}
        return f"{kernel} broadcast", _broadcast(source, other, output)
    if _is_float_mean_of_image(operator, source, output):
        return f"{kernel} over an image", {"output": output.size, "read": source.size}
    if not (source.size and output.size):
        return kernel, {}
    return kernel, _counts(operator, source, output)


def _is_float_mean_of_image(operator: Operator, source: Tensor, output: Tensor) -> bool:
    """Whether it is a float mean over height and width that keeps both, which has its own loop."""
    axes = operator.input(1)
    if operator.code != Op.MEAN or source.type_name != "float32" or len(output.shape) != 4:
        return False
    return bool(axes and axes.is_constant and sorted(axes.array.ravel()) == [1, 2])


def _counts(operator: Operator, source: Tensor, output: Tensor) -> Counts:
    code, second = operator.code, operator.input(1)
    if code in support.POOLS and len(source.shape) == 4:
        return _pool(operator, source)
    if code in support.REDUCTIONS and second:
        rank, axes = len(source.shape), second.size
        return {
            "output": output.size,
            "read": source.size,
            "dimension": source.size * rank,
            "axis compared": source.size * rank * axes,
            "dimension kept": source.size * (rank - axes),
            "row": _rows(source),
        }
    if code in _JOINS:
        return _copies([tensor for tensor in operator.inputs if tensor], output)
    if code in _SPLITS:
        return _copies(operator.outputs, source)
    if second and second.size and (counts := _weighted(operator, source, second, output)):
        return counts
    counts = {"output": output.size, "row": _rows(output), "plane": _rows(output, 2)}
    match operator.name:
        case "DYNAMIC_UPDATE_SLICE" if second:
            return counts | {"update": second.size, "row of the update": _rows(second)}
        case "ADD_N":
            return counts | {"read": len(operator.inputs) * source.size}
        case "SignalRfft" | "SignalIrfft":
            return {"output": output.size, "butterfly": output.size * _last(output).bit_length()}
        case "TFLM_DECODE":
            kept = sum(table.size for table in operator.inputs[1::2] if table)
            return {"output": sum(tensor.size for tensor in operator.outputs), "kept": kept}
    if code in support.ELEMENTWISE | support.RESHAPES or code == Op.SHAPE:
        return {"output": output.size, "row": _rows(output)}
    ragged = output.size if output.nbytes // _rows(output) % _WORD else 0
    return counts | {"read": source.size, "row read": _rows(source), "in a ragged row": ragged}


def _last(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape else 1


def _rows(tensor: Tensor, inner_axes: int = 1) -> int:
    return math.prod(tensor.shape[:-inner_axes])


def _broadcast(first: Tensor, second: Tensor, output: Tensor) -> Counts:
    """The counts of a broadcast, whose inner loop spans the axes that step as the last does."""
    shapes = ((*reversed(tensor.shape), *[1] * len(output.shape)) for tensor in (first, second))
    axes = [axis for axis in zip(reversed(output.shape), *shapes, strict=False) if axis[0] > 1]
    steps = [(one > 1, other > 1) for _, one, other in axes]
    run = 1
    for (length, *_), step in zip(axes, steps, strict=True):
        if step != steps[0]:
            break
        run *= length
    return {
        "output": output.size,
        "output of a scalar": output.size if steps and not all(steps[0]) else 0,
        "run": output.size // run,
        "row": _rows(output),
    }


def _pool(operator: Operator, source: Tensor) -> Counts:
    def pair(*names: str) -> tuple[int, int]:
        down, across = (max(getattr(operator.options, name, 1), 1) for name in names)
        return down, across

    same = getattr(operator.options, "padding", None) == Padding.SAME
    window, stride = pair("filterHeight", "filterWidth"), pair("strideH", "strideW")
    g = Geometry.over(source.shape, window, stride, (1, 1), same, 1)
    return {
        "pixel": g.pixels,
        "output": g.pixels * g.channels,
        "window row": g.batches * g.inside(0) * g.output[1] * g.channels,
        "pixel read": g.taps_inside,
        "read": g.taps_inside * g.channels,
        "spare read": g.taps_inside * (g.channels % 4),
        "vector read": g.taps_inside * ceil_div(g.channels, 16),
    }


def _copies(parts: list[Tensor], whole: Tensor) -> Counts:
    """The counts of copying each part in runs, one for each index before the axis that differs."""
    same = zip(parts[0].shape, whole.shape, strict=False) if parts else ()
    outer = 1
    for length, whole_length in same:
        if length != whole_length:
            break
        outer *= length
    ragged = any(part.nbytes // outer % _WORD for part in parts)
    return {
        "part": len(parts),
        "run": outer * len(parts),
        "output": whole.size,
        "output of a ragged run": whole.size if ragged else 0,
    }


def _weighted(operator: Operator, source: Tensor, weights: Tensor, output: Tensor) -> Counts:
    """The counts of the operators, other than layers, that multiply matrices; else nothing."""
    counts = {"output": output.size, "row": _rows(output)}
    match operator.name:
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            depths, sums = (_last(source), _last(output)), 4 * output.size
            return counts | {
                "multiply": sums * sum(depths),
                "multiply beyond fours": sums * sum(depth % 4 for depth in depths),
                "multiply beyond sixteens": sums * sum(depth % 16 for depth in depths),
            }
        case "SVDF" if memory := operator.input(2):
            batches = _rows(source)
            return counts | {
                "filter": batches * _rows(weights),
                "multiply": batches * weights.size,
                "memory": batches * memory.size,
            }
        case "BATCH_MATMUL" if len(source.shape) > 1:
            depth = source.shape[-2 if getattr(operator.options, "adjX", False) else -1]
            transposed = 0 if getattr(operator.options, "adjY", False) else weights.size
            return counts | {"multiply": output.size * depth, "transposed": transposed}
        case "TRANSPOSE_CONV" if len(weights.shape) == 4:
            taps = weights.shape[1] * weights.shape[2]
            down, across = (getattr(operator.options, name, 1) for name in ("strideH", "strideW"))
            # CMSIS-NN runs the deep ones of small stride as an ordinary conv over the output.
            as_conv = max(down, across) <= 2 and _last(source) > 16
            return counts | {
                "tap": source.size * taps,
                "product": _rows(source) * taps * _last(output),
                "multiply": 0 if as_conv else _rows(source) * weights.size,
                "multiply of a deep input": _rows(source) * weights.size if as_conv else 0,
                "multiply as a conv": _rows(output) * weights.size if as_conv else 0,
            }
        case "TFLite_Detection_PostProcess":
            return {"box": _rows(source), "score": weights.size}
        case "SignalFilterBank":
            return counts | {"multiply": weights.size}
    return {}
