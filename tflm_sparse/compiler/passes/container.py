"""Drops what no runtime reads. The writer then shares whatever is equal."""

from dataclasses import replace

from tflm_sparse import packed
from tflm_sparse.model import Model, Op, Operator, Scales, Tensor, decode


def tidy(model: Model, keep_names: bool = False) -> None:
    """Drop orphans, and inner tensors' names, shape signatures, ranges and bias scales.

    The tensors of the model's inputs, outputs and signatures stay as they are. LiteRT can still
    load the result, unless the model has an operator that only TFLM runs anyway.
    """
    only_tflm = any(op.name in (packed.OP_NAME, decode.NAME) for op in model.operators)
    public = {*model.inputs, *model.outputs}
    for subgraph in model.subgraphs:
        subgraph.spare_tensors = []
    for signature in model.signatures:
        tensors = [tensor for _, tensor in signature.inputs + signature.outputs]
        model.subgraphs[signature.subgraph].spare_tensors += tensors
        public.update(tensors)

    for subgraph in model.subgraphs:
        readers = subgraph.readers()
        for tensor in subgraph.tensors:
            if tensor not in public:
                tensor.name = tensor.name if keep_names else None
                tensor.shape_signature = None
                tensor.quantization = _needed_scales(tensor, readers[tensor])
                if only_tflm and (scales := tensor.quantization) and not scales.zero_point.any():
                    # TFLM has repeated a lone zero point for every scale since 2021.
                    tensor.quantization = replace(scales, zero_point=scales.zero_point[:1])


def _needed_scales(tensor: Tensor, readers: list[Operator]) -> Scales | None:
    scales = tensor.quantization
    if scales is None or not (scales.scale.size or scales.details):
        return None
    if readers and all(op.input(2) is tensor and tensor not in op.inputs[:2] for op in readers):
        # A kernel works out its bias's scales itself. FullyConnected checks the first of them.
        codes = {op.code for op in readers}
        if codes <= {Op.CONV_2D, Op.DEPTHWISE_CONV_2D} and scales.scale.size > 1:
            return None
        if codes == {Op.FULLY_CONNECTED}:
            return Scales(scales.scale[:1], scales.zero_point[:1])
    return replace(scales, minimum=None, maximum=None)
