"""One form for every input: weights are dense constants, with the tables that tools expect.

It is the dense form that `verify` compares with, and is the same on every machine.
"""

from dataclasses import replace

import numpy as np

from tflm_sparse.compiler.passes.constants import fold_constants
from tflm_sparse.compiler.passes.dilation import fold_dilation
from tflm_sparse.model import Model, Op, Operator, Scales, TensorType, decode, sparsity
from tflm_sparse.ops import layers


def normalise(model: Model) -> None:
    """Expands sparse weights, folds constants and dilation, and restores what `tidy` cuts.

    Every Conv, depthwise and FullyConnected operator stays, in its order. Its int4 weights become
    int8 only where TFLM refuses them.
    """
    for tensor in model.tensors:
        if tensor.sparsity is not None:
            tensor.data, tensor.sparsity = sparsity.expand(tensor), None
    for subgraph in model.subgraphs:
        subgraph.operators = [op for op in subgraph.operators if not _fold(op)]
    fold_constants(model)
    fold_dilation(model)
    for tensor in model.tensors:
        if tensor.quantization:
            tensor.quantization = _standard_scales(tensor.quantization, len(tensor.shape))
    for site in layers.find(model):
        _restore_bias_scales(site)
        if site.layer and layers.has_refused_int4(site.operator):
            weights = site.operator.tensors[1]
            widened = replace(weights, type=TensorType.INT8, data=weights.array.tobytes())
            site.operator.inputs[1] = widened
        if site.kind is layers.Kind.DEPTHWISE_CONV_2D and site.operator.input(2) is None:
            del site.operator.inputs[2:]  # TFLM's kernel crashes on a bias of -1.


def _fold(operator: Operator) -> bool:
    """Make the operator's outputs constants, if all it does is to expand them."""
    source = operator.input(0)
    if operator.code == Op.DENSIFY and source and source.data is not None:
        contents: list[bytes] | None = [source.data]
    else:
        contents = decode.expand(operator) if operator.name == decode.NAME else None
    if contents is None:
        return False
    for output, content in zip(operator.outputs, contents, strict=True):
        output.data, output.arena_offset = content, None
    return True


def _standard_scales(scales: Scales, rank: int) -> Scales:
    """The scales with a zero point for each, and axis 0 for a vector, as LiteRT needs them."""
    if scales.zero_point.size == 1 < scales.scale.size:
        scales = replace(scales, zero_point=scales.zero_point.repeat(scales.scale.size))
    return replace(scales, axis=0) if rank == 1 else scales


def _restore_bias_scales(site: layers.Site) -> None:
    bias = site.operator.input(2)
    if bias and site.layer and (quantization := site.layer.quantization):
        scales = quantization.weight_scales
        if bias.quantization is None or bias.quantization.scale.size < scales.size:
            bias.quantization = Scales.of(scales.astype(np.float64) * quantization.input_scale)
