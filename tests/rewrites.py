"""Holds the graph passes, and their proof, to stock TFLM."""

from builders import assert_same_outputs, run_steps
from graphs import random_steps

from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.passes.symbols import Trace
from tflm_sparse.model import TensorType, read, write
from tflm_sparse.ops import layers


def exactly_shrunk(model, arena=None, count=4):
    """The shrunk model as read back from its file, once TFLM has given equal bits for both."""
    shrunk = passes.shrink(load.open_model(write(model)), arena)
    assert not shrunk.dropped
    data, steps = write(shrunk.model), random_steps(model, 0, count)
    assert_same_outputs(run_steps(model, steps), run_steps(data, steps), tolerance=0)
    return read(data)


def assert_within_bounds(model):
    """No activation leaves the proof's bounds."""
    model = load.open_model(write(model))
    graph = model.subgraphs[0]
    trace = Trace(graph, {site.operator: site.layer for site in layers.find(model)})
    graph.outputs = [t for t in graph.producers() if t.type != TensorType.RESOURCE]
    for outputs in run_steps(model, random_steps(model, 1, 3)):
        for tensor, values in zip(graph.outputs, outputs, strict=True):
            low, high = trace.extent(tensor)
            assert ((low <= values) & (values <= high)).all(), graph.producers()[tensor].name
