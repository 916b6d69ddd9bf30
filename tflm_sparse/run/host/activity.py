"""How many of a sparse layer's weights meet an input that is not zero, on the user's samples."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tflm_sparse.model import Model
from tflm_sparse.ops import layers
from tflm_sparse.packed import one_pixel
from tflm_sparse.run.host import plain
from tflm_sparse.run.host.child import RunFailed
from tflm_sparse.run.host.steps import Arrays
from tflm_sparse.run.samples import Samples

_MOST_SAMPLES = 16
_FEWEST_ZEROS = 0.4


def live_shares(model: Model, samples: Samples | None) -> dict[int, float]:
    """The share of weights that meet a non-zero, by index, for layers that `csc` could speed up.

    It is empty with no samples for every input, or if only TFLM can run the model.
    """
    sites = [
        (site.operator, layer)
        for site in layers.find(model)
        if (layer := site.layer)
        and site.subgraph == 0
        and one_pixel.is_one_window(layer.kind, layer.precision, layer.geometry)
        and _FEWEST_ZEROS <= np.mean(layer.weights == 0) < 1
    ]
    if not (sites and samples and len(samples.tensors) == len(model.inputs)):
        return {}
    watched = [operator.tensors[0] for operator, _ in sites]
    seen: Sequence[Arrays] = ()
    with suppress(RunFailed):
        count = min(len(samples), _MOST_SAMPLES)
        steps = [samples[number * len(samples) // count] for number in range(count)]
        seen = plain.run(model, steps, watched)
    shares = {}
    for (operator, layer), *inputs in zip(sites, *seen, strict=True) if seen else ():
        is_live = np.reshape(inputs, (len(inputs), -1)) != operator.tensors[0].affine[1]
        entries = np.count_nonzero(layer.weights, axis=0)
        shares[operator.index or 0] = float(np.average(is_live.mean(axis=0), weights=entries))
    return shares
