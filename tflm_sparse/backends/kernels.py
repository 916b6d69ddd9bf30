"""`--runtime kernels`: planned layers become the custom operator."""

from typing import TYPE_CHECKING

import numpy as np

from tflm_sparse import packed
from tflm_sparse.layers import Layer, activations
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor
from tflm_sparse.targets import Target

if TYPE_CHECKING:
    from tflm_sparse.plan import Plan


def rewrite(model: Model, plan: "Plan", target: Target) -> None:
    """Carries out, in place, a plan that was made for this model."""
    for choice in plan.choices:
        site = choice.site
        if choice.encoding is not None:
            source = site.operator.inputs[0]
            assert site.layer is not None and source is not None
            blob = packed.pack(site.layer, choice.encoding, target, choice.scratch_bytes)
            operator = packed_operator(blob, source, site.operator.outputs[0])
            model.subgraphs[site.subgraph].replace(site.operator, operator)


def packed_operator(blob: bytes, input: Tensor, output: Tensor) -> Operator:
    weights = Tensor.constant(np.frombuffer(blob, np.uint8))
    return Operator(Op.CUSTOM, [input, weights], [output], custom_code=packed.OP_NAME)


def packed_model(layer: Layer, blob: bytes) -> Model:
    """The counterpart of `layers.one_op_model` for a layer's packed form."""
    input, output = activations(layer)
    return Model([Subgraph([input], [output], [packed_operator(blob, input, output)])])
