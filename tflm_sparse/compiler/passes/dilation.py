"""Turns SPACE_TO_BATCH_ND, a layer and BATCH_TO_SPACE_ND into the dilated layer that they mean.

Keras writes dilation that way, and TFLM gets it wrong: its SPACE_TO_BATCH_ND pads with a value that
it never sets, and where the batch size was left free, the file gives the inner tensors too small a
batch. So only the outer tensors' batch is trusted here.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np

from tflm_sparse.compiler.passes import editing
from tflm_sparse.compiler.passes.editing import like, numbers, reshape
from tflm_sparse.model import Model, Op, Operator, Padding, Subgraph, Tensor, schema, support
from tflm_sparse.ops.layers import window

_LAYERS = Op.CONV_2D, Op.DEPTHWISE_CONV_2D
_STEPS = "strideH", "strideW", "dilationHFactor", "dilationWFactor"


@dataclass(frozen=True)
class _Pattern:
    start: Operator
    before: list[Operator]
    """The reshapes before the layer, which other layers may read too."""
    layer: Operator
    after: list[Operator]
    """The reshapes after it, and operators that treat every pixel alike, such as an activation."""
    end: Operator


def fold_dilation(model: Model) -> None:
    """Folds each pattern into its layer, which keeps its index. Any offline plan then goes."""
    folded = [_fold(subgraph) for subgraph in model.subgraphs]
    if any(folded):
        model.drop_offline_plan()


def _fold(subgraph: Subgraph) -> bool:
    ends = [operator for operator in subgraph.operators if operator.code == Op.BATCH_TO_SPACE_ND]
    if not ends:
        return False
    fixed = editing.public(subgraph) | editing.unsteady(subgraph)
    makers = {t: op for t, op in subgraph.producers().items() if t not in fixed}
    readers, spent = subgraph.readers(), set()
    replacements: dict[Operator, list[Operator]] = {}
    for end in ends:
        pattern = _match(end, makers, readers)
        if pattern and (axes := _axes(pattern)):
            replacements |= {operator: [] for operator in (*pattern.after, end)}
            replacements[pattern.layer] = _dilated(pattern, axes)
            spent |= {pattern.start, *pattern.before}
    subgraph.operators = [new for op in subgraph.operators for new in replacements.get(op, [op])]
    editing.sweep(subgraph, spent.__contains__)
    return bool(spent)


def _match(
    end: Operator, makers: dict[Tensor, Operator], readers: dict[Tensor, list[Operator]]
) -> _Pattern | None:
    def maker(operator: Operator) -> Operator | None:
        return makers.get(operator.tensors[0] if operator.code in _LAYERS else _source(operator))

    after: list[Operator] = []
    layer = maker(end)
    while layer and _treats_pixels_alike(layer):
        after.insert(0, layer)
        layer = maker(layer)
    if not layer or layer.code not in _LAYERS:
        return None
    if any(len(readers[operator.outputs[0]]) > 1 for operator in (layer, *after)):
        return None
    before: list[Operator] = []
    start = maker(layer)
    while start and start.code in support.RESHAPES:
        before.insert(0, start)
        start = maker(start)
    if not start or start.code != Op.SPACE_TO_BATCH_ND or start.tensors[0].is_variable:
        return None
    return _Pattern(start, before, layer, after, end)


def _source(operator: Operator) -> Tensor:
    """The first input that is not a constant."""
    return next((t for t in operator.inputs if t and not t.is_constant), operator.tensors[0])


def _treats_pixels_alike(operator: Operator) -> bool:
    if operator.code in support.BROADCASTING:
        others = [t for t in operator.inputs if t and t is not _source(operator)]
        by_channel = all(t.is_constant and t.shape[-1:] in ((), (t.size,)) for t in others)
        return by_channel and _source(operator).shape == operator.outputs[0].shape
    return operator.code in support.ELEMENTWISE | support.RESHAPES


def _arguments(operator: Operator) -> list[tuple[int, int, int]] | None:
    """Each spatial axis's block size, and what is padded or cropped on each side of it."""
    source, block, edges = operator.tensors[:3]
    count = len(source.shape) - 2
    if count not in (1, 2) or (block.size, edges.size) != (count, 2 * count):
        return None
    if not all(tensor.is_constant and tensor.type_name == "int32" for tensor in (block, edges)):
        return None
    rows = np.column_stack([block.array.ravel(), edges.array.reshape(count, 2)])
    return None if rows.min() < 0 else list(map(tuple, rows.tolist()))


@dataclass(frozen=True)
class _Axis:
    """The dilated layer along its height or its width."""

    size: int
    result: int
    dilation: int
    edges: tuple[int, int]
    """The zeros before and after the input. A negative number stands for pixels left unread."""

    @property
    def is_same_padded(self) -> bool:
        return self.size == self.result and self.edges[1] - self.edges[0] in (0, 1)


def _axes(pattern: _Pattern) -> list[_Axis] | None:
    """The dilated layer's two axes, or None if the operators mean something else."""
    start, layer, end = pattern.start, pattern.layer, pattern.end
    source, inner, target = start.tensors[0], layer.tensors[0], end.outputs[0]
    padded, cropped, kernel = _arguments(start), _arguments(end), layer.tensors[1].shape[1:3]
    if not padded or not cropped or not len(padded) == len(cropped) == len(target.shape) - 2:
        return None
    sizes, results, spread, gathered = (
        list(tensor.shape[1:]) for tensor in (source, target, start.outputs[0], end.tensors[0])
    )
    if len(padded) == 1:
        # The one axis is the layer's height or its width, and the other has a size of 1.
        unit = 0 if (inner.shape[1], kernel[0]) == (1, 1) else 1
        for shape in (sizes, results, spread, gathered):
            shape.insert(unit, 1)
        for arguments in (padded, cropped):
            arguments.insert(unit, (1, 0, 0))
    channels = {operator.outputs[0].shape[-1:] for operator in (layer, *pattern.after, end)}
    if (
        [spread, gathered] != [list(tensor.shape[1:]) for tensor in (inner, layer.outputs[0])]
        or (source.shape[0], source.shape[-1]) != (target.shape[0], inner.shape[-1])
        or len(channels) > 1
        or start.outputs[0].affine[1] != inner.affine[1]
        or (source.type, target.type) != (inner.type, end.tensors[0].type)
        or {getattr(layer.options, name) for name in _STEPS} != {1}
    ):
        return None

    axes = []
    for i, ((block, front, back), (other, crop, tail)) in enumerate(
        zip(padded, cropped, strict=True)
    ):
        outputs, own = window(spread[i], kernel[i], 1, 1, layer.options.padding == Padding.SAME)
        lengths = sizes[i] + front + back, results[i] + crop + tail
        if lengths != (spread[i] * block, outputs * block) or not other == block < 1 << 15:
            return None
        first = front + own * block - crop
        last = results[i] + (kernel[i] - 1) * block - sizes[i] - first
        if sizes[i] + min(first, 0) + min(last, 0) < 1 or not results[i]:
            return None
        axes.append(_Axis(sizes[i], results[i], block, (first, last)))
    return axes


def _dilated(pattern: _Pattern, axes: list[_Axis]) -> list[Operator]:
    """The operators from the pattern's input to its output."""
    layer, target = pattern.layer, pattern.end.outputs[0]
    tip, inner, options = pattern.start.tensors[0], layer.tensors[0], copy.copy(layer.options)
    same = all(axis.is_same_padded for axis in axes)
    options.dilationHFactor, options.dilationWFactor = (axis.dilation for axis in axes)
    options.padding = Padding.SAME if same else Padding.VALID
    operators: list[Operator] = []

    def append(operator: Operator) -> Tensor:
        operators.append(operator)
        return operator.outputs[0]

    image = like(inner, (tip.shape[0], *(axis.size for axis in axes), tip.shape[-1]))
    if image.shape != tip.shape or not editing.same_numbers(image, tip):
        tip = append(reshape(tip, image))
    edges = np.array([(0, 0), *(axis.edges for axis in axes), (0, 0)]) * (not same)
    if (cuts := np.maximum(-edges, 0)).any():
        cut = like(tip, tip.shape - cuts.sum(axis=1))
        arguments = numbers(cuts[:, 0]), numbers(cut.shape)
        tip = append(Operator(Op.SLICE, [tip, *arguments], [cut], schema.SliceOptionsT()))
    if (pads := np.maximum(edges, 0)).any():
        padded = like(tip, tip.shape + pads.sum(axis=1))
        tip = append(Operator(Op.PAD, [tip, numbers(pads)], [padded], schema.PadOptionsT()))

    shape = target.shape[0], *(axis.result for axis in axes), target.shape[-1]
    for operator in (replace(layer, options=options), *pattern.after):
        old = inner if operator.code in _LAYERS else _source(operator)
        output = like(operator.outputs[0], shape)
        if operator.code not in support.RESHAPES:
            inputs = [tip if tensor is old else tensor for tensor in operator.inputs]
            tip = append(replace(operator, inputs=inputs, outputs=[output]))
        elif not editing.same_numbers(tip, output):
            tip = append(reshape(tip, output))
    if tip.shape == target.shape and editing.same_numbers(tip, target):
        operators[-1].outputs = [target]
    else:
        append(reshape(tip, target))
    return operators
