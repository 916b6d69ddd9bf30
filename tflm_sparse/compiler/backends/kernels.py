"""`--runtime kernels`: planned layers become the custom operator."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tflm_sparse import packed
from tflm_sparse.compiler.backends.stored import Stored
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Layer, activations

if TYPE_CHECKING:
    from tflm_sparse.compiler.plan import Plan


def rewrite(model: Model, plan: "Plan") -> list[Stored]:
    """Carries out, in place, a plan that was made for this model."""
    results = []
    for choice, before in zip(plan.choices, unchanged(model), strict=True):
        site, stored = choice.site, replace(before, reason=choice.reason)
        if choice.encoding is not None:
            source = site.operator.inputs[0]
            assert site.layer is not None and source is not None
            blob = packed.pack(site.layer, choice.encoding, plan.target.code, choice.scratch_bytes)
            operator = packed_operator(blob, source, site.operator.outputs[0])
            model.subgraphs[site.subgraph].replace(site.operator, operator)
            overhead = packed.overhead_bytes(site.layer, packed.read_header(blob).wide_rows)
            stored = replace(stored, format=choice.encoding.label, bytes=len(blob) - overhead)
        results.append(stored)
    return results


def unchanged(model: Model, reason: str = "") -> list[Stored]:
    """Each layer as it stands. Weights that several share count for the first."""
    results, counted = [], set()
    for site in layers.find(model):
        weights, size = site.operator.input(1), 0
        if weights and weights.is_constant and weights.data not in counted:
            counted.add(weights.data)
            size = weights.nbytes
        results.append(Stored(site, "dense", size, size, site.reason or reason))
    return results


def packed_operator(blob: bytes, input: Tensor, output: Tensor) -> Operator:
    weights = Tensor.constant(np.frombuffer(blob, np.uint8))
    return Operator(Op.CUSTOM, [input, weights], [output], custom_code=packed.OP_NAME)


def packed_model(layer: Layer, blob: bytes) -> Model:
    """The counterpart of `layers.one_op_model` for a layer's packed form."""
    input, output = activations(layer)
    return Model([Subgraph([input], [output], [packed_operator(blob, input, output)])])
