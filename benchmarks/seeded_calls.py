"""Seeded calls of packed layers, for each part of the kernels whose prices are fitted apart."""

from dataclasses import dataclass, replace
from functools import partial

from fitting import choose
from seeded_layers import random_input, random_layer

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Layer, Precision
from tflm_sparse.packed import formats, one_pixel
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs
from tflm_sparse.targets.costs.layers import parts
from tflm_sparse.targets.loops import relist

BLOCKS = [(1, 4), (4, 1), (4, 4), (1, 16), (1, 8), (16, 1), (2, 2), (1, 6), (1, 20)]
N_OF_M = [(2, 4), (1, 4), (1, 8)] * 2 + [(3, 16)]
USUAL = [Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP]
ONE_PIXEL = [s for s in Scheme if s.is_for_one_pixel]
ROW_WISE = [s for s in Scheme if s not in (Scheme.CSC, *ONE_PIXEL)]
ROW_WISE += USUAL * 2 + [Scheme.BLOCK, Scheme.NM] * 3
MOST_WORK = 120_000


@dataclass
class Sample:
    layer: Layer
    calls: costs.LayerCalls
    call: emulator.Call
    shift: int

    def priced_call(self):
        c = self.call
        return self.calls.call(c.count, c.scratch_bytes, c.first, self.shift)

    def work(self):
        return parts.work(self.priced_call(), self.calls.entries)

    def own_cycles(self, run):
        """The cycles of a run that the sample's part has to account for."""
        return run.cycles - self.calls.cycles_on_copy(self.priced_call())

    def features(self):
        return self.calls.features(self.call.count, self.call.scratch_bytes, self.call.first)

    def case(self):
        """The sample as a case for `emulator.run_layers`."""
        header, c = self.calls.header, self.call
        span = packed.layer_shape(header).inputs[0].span(c.first, c.count)
        values = random_input(self.layer).tobytes()[slice(*span)]
        return packed.pack(self.layer, header.encoding, header.target), values, c


def _width(rng):
    return int(choose(rng, 1, 4, 8, 8, 16, 16) * rng.integers(1, 13))


def _window(rng, *kernels):
    def side():
        return int(choose(rng, 8, 16, *rng.integers(2, 20, 3)))

    kernel = choose(rng, 3, 3, 3, 3, 5, (3, 1), (1, 3), (5, 4), *kernels)
    return {"size": (side(), side()), "stride": choose(rng, 1, 1, 2), "kernel": kernel}


def matrix_shape(rng):
    """The options of `random_layer` for a FullyConnected or Conv layer."""
    pick = partial(choose, rng)
    sliding = {"size": (pick(4, 8, 12), 16), "kernel": 3, "channels": pick(3, 8, 16, 32)}
    return pick(
        {"kind": Kind.CONV_2D, "rows": pick(4, 8, 16), **sliding},
        {"channels": _width(rng) * pick(1, 4), "batches": pick(1, 1, 1, 1, 2, 5, 12)},
        {"kind": Kind.CONV_2D, "size": pick(2, 3, 5, 6, 8, 13), "stride": pick(1, 1, 1, 2)},
        {"kind": Kind.CONV_2D, "channels": pick(1, 3, 16, _width(rng)), **_window(rng)},
    )


def dense_shape(rng):
    """A matrix shape, or now and then a long window with few rows, where copying is most work."""
    pick = partial(choose, rng)
    long = {"kind": Kind.CONV_2D, "size": (pick(1, 2), pick(12, 30)), "kernel": (1, pick(5, 11))}
    long |= {"channels": pick(8, 32, 67), "rows": pick(1, 2, 4)}
    return matrix_shape(rng) if rng.random() < 0.9 else long


def panel_shape(rng):
    pick = partial(choose, rng)
    narrow = {"kind": Kind.CONV_2D, "channels": pick(1, 3, 8, 16, 32), "rows": pick(3, 8, 16, 30)}
    deep = {"kind": Kind.CONV_2D, "size": pick(3, 4, 5), "channels": pick(500, 900), "rows": 8}
    return pick(matrix_shape(rng), deep, {**narrow, **_window(rng, 1, 1)})


def pixel_shape(rng):
    pick = partial(choose, rng)
    shape = {"channels": _width(rng) * pick(1, 1, 4, 8), "rows": _width(rng) * pick(1, 1, 1, 3)}
    ragged = {**shape, "channels": shape["channels"] + pick(1, 2, 3)}
    return pick(shape, shape, ragged, {**shape, "rows": pick(1, 2, 3, 6, 10)})


def relist_shape(rng):
    """A shape with few pixels, so that the copy is much of the work."""
    return {"channels": _width(rng) * choose(rng, 1, 4), "batches": choose(rng, 2, 4)}


def depthwise_shape(rng):
    pick = partial(choose, rng)
    usual = {"kind": Kind.DEPTHWISE_CONV_2D, **_window(rng, 7, (9, 9), (2, 11))}
    small = {**usual, "kernel": 3, "stride": 1, "size": pick(2, 3, 3), "channels": pick(40, 300)}
    multiplied = {**usual, "channels": pick(1, 3), "multiplier": pick(2, 5, 8)}
    narrow = {**usual, "channels": pick(1, 2, 3, 8), "stride": pick(1, 1, 2, 3)}
    line = {**usual, "size": (pick(4, 13, 40, 150), 1), "kernel": (pick(3, 5, 9, 15), 1)}
    dilated = {**usual, "stride": 1, "dilation": 2}
    tall = {**usual, "size": (pick(25, 40), pick(5, 12)), "channels": pick(8, 20), "kernel": 3}
    huge = {**usual, "size": pick(3, 6), "channels": pick(4, 8, 20), "kernel": (17, 16)}
    streaming = {**line, "size": line["kernel"], "same_padding": False}
    streaming["channels"] = _width(rng) + pick(0, 0, 3)
    others = multiplied, multiplied, small, small, narrow, line, dilated, tall, huge, streaming
    return pick(*[usual] * 8, *others)


# For each part: its shapes, type and schemes. Samples that another part runs are dropped.
DEPTHWISE = [Scheme.TAPS] * 8 + [Scheme.BITMAP, Scheme.CSR4]
PARTS = {
    **{f"tiles_{p.name.lower()}": (matrix_shape, p, ROW_WISE) for p in Precision},
    **{f"depthwise_{p.name.lower()}": (depthwise_shape, p, DEPTHWISE) for p in Precision},
    **{f"csc_{p.name.lower()}": (matrix_shape, p, [Scheme.CSC]) for p in Precision},
    "pixel": (pixel_shape, Precision.INT8, ROW_WISE + ONE_PIXEL * 4 + [Scheme.COO] * 6),
    "relist": (relist_shape, Precision.INT8, list(relist.SCHEMES)),
    "pieces_int16x8": (matrix_shape, Precision.INT16X8, [Scheme.DENSE]),
    "pieces_float32": (matrix_shape, Precision.FLOAT32, [Scheme.DENSE]),
    "dense": (dense_shape, Precision.INT8, ROW_WISE),
    "panels": (panel_shape, Precision.INT8, sorted(packed.STRETCHED)),
}


def _as_trained(rng, layer):
    """The layer made like a trained one: smaller weights, mostly a ReLU, and seldom wide rows."""
    q, pick = layer.quantization, partial(choose, rng)
    if layer.precision is Precision.INT16X8:
        return replace(layer, quantization=replace(q, int64_sums=rng.random() < 0.8))
    q = replace(q, output_zero_point=pick(-128, -128, q.output_zero_point))
    weights = layer.weights
    if not formats.Matrix(weights).fits_nibbles:
        weights = (weights // 3 | 1) * (weights != 0)
    wide = rng.random(layer.rows) < pick(*[0] * 12, 0.2, 0.2, 1)
    if layer.kind is Kind.DEPTHWISE_CONV_2D and len(q.weight_scales) > 1 and pick(0, 1, 1):
        scales = q.weight_scales.copy()
        scales[wide] = pick(0.3, 0.3, 1.5, 1.5, 300) * q.output_scale / q.input_scale
        return replace(layer, weights=weights, quantization=replace(q, weight_scales=scales))
    return replace(layer, weights=weights, bias=layer.bias + (wide << 24), quantization=q)


def _layer(rng, shape, precision, scheme):
    pick, options, block = partial(choose, rng), shape(rng), (1, 1)
    if scheme is Scheme.BLOCK:
        block = options["block"] = pick(*BLOCKS)
    elif scheme in (Scheme.QUAD, Scheme.WORD_QUAD):
        options["block"] = (1, 4)
    elif scheme is Scheme.NM:
        block = options["nm"] = pick(*N_OF_M)
    encoding = Encoding(scheme, block)
    layer = random_layer(
        rng,
        precision=precision,
        **{"channels": _width(rng), "rows": _width(rng), **options},
        zeros=0 if encoding.is_dense else pick(0.4, 0.6, 0.8, 0.9, 0.95),
        per_channel=rng.random() < (0.9 if "kind" in options else 0.5),
        activation=pick(0, 0, 0, 1),
        nibbles=scheme.has_nibbles,
    )
    return _as_trained(rng, layer) if layer.quantization else layer, encoding


def sample(rng, part, target):
    """A whole call, a band or a call in place; None if it is too large or cannot be stored."""
    shape, precision, schemes = PARTS[part]
    layer, encoding = _layer(rng, shape, precision, choose(rng, *schemes))
    size = one_pixel.size(layer, encoding)
    if size is None:
        return None
    header = packed.make_header(layer, encoding, target.code, 0)
    calls = costs.LayerCalls(header, size.entries, target)
    rows = choose(rng, calls.rows, choose(rng, *calls.band_sizes()))
    if (size.entries + 4 * layer.rows) * layer.geometry.pixels * rows > MOST_WORK * calls.rows:
        return None
    first = choose(rng, 0, *rng.integers(calls.rows - rows + 1, size=2).tolist())
    sizes = calls.scratch_sizes(rows)
    call = emulator.Call(first, rows, choose(rng, 0, *sizes, *sizes[-3:] * 2))
    if rows < calls.rows or not calls.shifts() or rng.random() < 0.5:
        return Sample(layer, calls, call, 0)
    shift = choose(rng, *calls.shifts())
    aside = -shift * calls.call().element_bytes
    call = replace(call, scratch_bytes=calls.shift_scratch_bytes(shift), shift=aside)
    return Sample(layer, calls, call, shift)
