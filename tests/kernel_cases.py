"""Seeded packed layers at and around every tile size, with inputs and expected outputs."""

from dataclasses import dataclass, replace

import numpy as np
from builders import random_input, random_layer

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Layer, Precision, reference
from tflm_sparse.packed import one_pixel
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run.parity import stress
from tflm_sparse.targets.cores import DEFAULT_TARGET

BLOCKS = [(1, 4), (4, 1), (4, 4), (1, 16), (1, 8), (2, 2), (16, 1), (3, 5), (8, 4), (1, 32)]
N_OF_M = [(2, 4), (1, 4), (1, 8), (3, 16), (1, 2)]


@dataclass
class Case:
    layer: Layer
    encoding: Encoding
    scratch: int
    input: np.ndarray

    @property
    def blob(self):
        return packed.pack(self.layer, self.encoding, DEFAULT_TARGET.code, self.scratch)

    def check(self, output, float_product=False):
        expected = reference.run(self.layer, self.input, float_product)
        got = np.frombuffer(bytes(output), expected.dtype).reshape(expected.shape)
        layer = self.layer
        label = f"{self.encoding} {layer.weights.shape} {layer.geometry} scratch {self.scratch}"
        if layer.quantization is None:
            np.testing.assert_allclose(got, expected, atol=1e-4, err_msg=label)
        else:
            np.testing.assert_array_equal(got, expected, label)


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _shape(rng, kind):
    if kind is Kind.FULLY_CONNECTED:
        channels = _pick(rng, 1, 3, 16, 33, 64, 250, 640, 1024, int(rng.integers(1, 1400)))
        return {"channels": channels, "batches": _pick(rng, 1, 1, 1, *range(1, 20))}
    groups = _pick(rng, 1, 1, 1, 1, 1, 2, 3) if kind is Kind.CONV_2D else 1
    kernel = _pick(rng, 1, 1, 3, 3, 3, 5, (1, 3), (4, 1), (2, 3), (7, 4))
    if kind is Kind.DEPTHWISE_CONV_2D:
        kernel = _pick(rng, 3, kernel)
    dilation = _pick(rng, 1, 1, 1, 1, 1, 2, (1, 2))
    size = (int(rng.integers(1, 10)), _pick(rng, 8, 16, *range(1, 19, 2), *range(2, 8)))
    if kind is Kind.DEPTHWISE_CONV_2D:  # the smallest images, and those of several bands
        size = _pick(rng, *[size] * 12, (2, 2), (3, 3), (90, 3), (33, 9), (19, 30))
    reach = (np.array(kernel) - 1) * np.array(dilation) + 1
    return {
        "channels": groups * _pick(rng, 1, 2, 3, 4, 8, 16, 17, 32, 70),
        "groups": groups,
        "batches": _pick(rng, 1, 1, 1, 2),
        "size": size,
        "kernel": kernel,
        "stride": _pick(rng, 1, 1, 1, 2, 2, (2, 1), (1, 3)),
        "dilation": dilation,
        "same_padding": bool(rng.integers(3) or (reach > size).any()),
        "multiplier": _pick(rng, 1, 1, 1, 1, 2, 8),
    }


def _one_window(rng, kind):
    if kind is Kind.FULLY_CONNECTED:
        channels = _pick(rng, 1, 3, 16, 33, 256, 257, 640, 1028, 2100, int(rng.integers(1, 300)))
        return {"channels": channels}
    kernel = _pick(rng, 1, 3, (1, 5), (4, 1))
    channels = _pick(rng, 1, 4, 7, 40)
    return {"channels": channels, "size": kernel, "kernel": kernel, "same_padding": False}


def _harden(rng, layer):
    """Extreme zero points, and rows that leave the tuned loops' range or come close to it."""
    q = layer.quantization
    scales, bias = q.weight_scales.copy(), layer.bias.copy()
    for row in rng.integers(layer.rows, size=_pick(rng, 0, 0, 1, 3)):
        factor = 2.0 ** _pick(rng, -40, -16, -13, -12, -9, 6, 8, 10)
        scales[row % len(scales)] = q.weight_scales[row % len(scales)] * factor
        bias[row] = np.clip(bias[row] / factor, -(2**30), 2**30)
    q = replace(q, weight_scales=scales)
    if layer.precision is Precision.INT8:
        q = replace(
            q,
            input_zero_point=_pick(rng, -128, 127, q.input_zero_point, q.input_zero_point),
            output_zero_point=_pick(rng, -128, -128, 127, *[q.output_zero_point] * 3),
        )
    return replace(layer, bias=bias, quantization=q)


def random_case(seed, scheme, precision=Precision.INT8, kind=None):
    rng = np.random.default_rng([seed, scheme, precision])
    if kind is None:
        kind = _pick(rng, Kind.FULLY_CONNECTED, Kind.CONV_2D, Kind.CONV_2D)
    options = _one_window(rng, kind) if scheme.is_for_one_pixel else _shape(rng, kind)
    block = (1, 1)
    if scheme is Scheme.BLOCK:
        block = options["block"] = _pick(rng, *BLOCKS)
    elif scheme in (Scheme.QUAD, Scheme.WORD_QUAD):
        options["block"] = (1, 4)
    elif scheme is Scheme.NM:
        block = options["nm"] = _pick(rng, *N_OF_M)
    panels = (128, 257) * scheme.is_for_one_pixel
    layer = random_layer(
        rng,
        kind,
        precision,
        rows=options.get("groups", 1) * _pick(rng, 1, 2, 3, 4, 7, 8, 16, 35, 68, 131, *panels),
        zeros=_pick(rng, 0, 0.3, 0.5, 0.8, 0.8, 0.9, 0.97, 0.997, 1),
        per_channel=bool(rng.integers(3)),
        activation=_pick(rng, 0, 0, 1, 1, 2, 3),
        wide=bool(rng.integers(2)),
        nibbles=scheme.has_nibbles,
        **options,
    )
    if layer.quantization:
        layer = _harden(rng, layer)
    encoding = Encoding(scheme, block)
    if packed.why_unpackable(layer) or one_pixel.size(layer, encoding) is None:
        return random_case(seed + 1_000_003, scheme, precision, kind)
    inputs = [random_input(layer, rng)]
    if precision is Precision.INT8:
        inputs += [inputs[0], *stress.extremes(layer, stress.pattern(layer, 0))]
    scratch = layer.columns * _pick(rng, 0, 0, 1, 8, 16, 16, 16, 16, 40) + _pick(rng, 0, 0, 5)
    return Case(layer, encoding, scratch, _pick(rng, *inputs))


def long_rows():
    """Rows on each side of the longest short count, for one tile of each width and one pixel.

    Their weights are small, since large ones would send them all to the general loop.
    """
    encodings = [
        *(Encoding(scheme) for scheme in (Scheme.CSR4, Scheme.CSR8, Scheme.CSR16, Scheme.QUAD)),
        *(Encoding(Scheme.BLOCK, block) for block in BLOCKS),
    ]
    for encoding in encodings:
        rng = np.random.default_rng([encoding.scheme, *encoding.block])
        height, width = encoding.block
        width = 4 if encoding.scheme in (Scheme.CSR16, Scheme.QUAD) else width
        counts = [254, 255, 0, 256, 31, 32, 33] + [287] * (encoding.scheme is not Scheme.QUAD)
        lengths = np.repeat(counts, height) * width
        layer = random_layer(rng, rows=len(lengths), channels=lengths.max(), zeros=0, batches=13)
        kept = np.arange(layer.columns) < lengths[:, None]
        weights = (np.sign(layer.weights) * kept).astype(np.int8)
        q = replace(layer.quantization, weight_scales=64 * layer.quantization.weight_scales)
        layer = replace(layer, weights=weights, bias=layer.bias // 64, quantization=q)
        yield Case(layer, encoding, 16 * layer.columns, random_input(layer, rng))


def int16_limits():
    """The largest sums, in rows and with biases on each side of what 32 bits are trusted with."""
    lengths = np.repeat([351, 352, 353, 384, 385, 512, 705, 1100], 4)
    bias = np.resize([2**29 - 1, -(2**29), 2**30, 2**29 - 1, -(2**29) - 1], len(lengths))
    encodings = [
        *(Encoding(scheme) for scheme in (Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP)),
        *(Encoding(Scheme.BLOCK, block) for block in ((4, 1), (1, 32))),
        Encoding(Scheme.NM, (1, 2)),
    ]
    for encoding in encodings:
        step = 2 if encoding.scheme is Scheme.NM else 1
        layer = random_layer(
            precision=Precision.INT16X8, rows=len(lengths), channels=1100 * step, batches=9
        )
        columns = np.arange(layer.columns)
        weights = np.int8(-128 * (columns % step == 0) * (columns < step * lengths[:, None]))
        q = replace(layer.quantization, weight_scales=layer.quantization.weight_scales / 128)
        layer = replace(layer, weights=weights, bias=bias, quantization=q)
        values = np.empty_like(random_input(layer))
        values[::2], values[1::2] = -32768, 32767
        yield Case(layer, encoding, 16 * layer.columns, values)


def nibble_limits():
    """The largest sums of four-bit rows, at lengths around each point where a loop carries them,
    enters its body or changes its count. Each goes through tiles of every width, and one pixel."""
    lengths = [*range(18), 31, 32, 33, 47, 48, 49, 64, 65, 254, 255, 256, 257, 511, 512, 513]
    shapes = [(lengths, 515), ([32, 17], 32), ([33, 64], 64), ([4095, 4096], 4096), ([4200], 4200)]
    for scheme in (scheme for scheme in Scheme if scheme.has_nibbles):
        for counts, columns in shapes:
            kept = np.arange(columns) < np.array(counts)[:, None]
            weights = np.int8(np.concatenate([-8 * kept, 7 * kept[:, ::-1]]))
            layer = random_layer(rows=len(weights), channels=columns, batches=21, bias=False)
            q = replace(layer.quantization, input_zero_point=0, output_zero_point=0)
            factors = 1 / np.maximum(10 * np.tile(counts, 2), 16)
            q = replace(q, weight_scales=np.float32(factors * q.output_scale / q.input_scale))
            layer = replace(layer, weights=weights, quantization=q)
            inputs = random_input(layer)
            inputs[::3], inputs[1::3] = -128, 127
            for scratch in 16, 8, 0:
                yield Case(layer, Encoding(scheme), scratch * columns, inputs)
        kept = np.arange(8300) < np.array([[4096], [4097], [8300]])
        layer = random_layer(precision=Precision.INT16X8, rows=3, channels=8300, batches=9)
        q = replace(layer.quantization, weight_scales=layer.quantization.weight_scales / 32)
        layer = replace(
            layer, weights=np.int8(-8 * kept), bias=np.full(3, 2**29 - 1), quantization=q
        )
        inputs = np.empty_like(random_input(layer))
        inputs[::2], inputs[1::2] = -32768, 32767
        yield Case(layer, Encoding(scheme), 16 * layer.columns, inputs)


def nibble_panels():
    """Dense four-bit layers with room for panels, whose runs start and end within a byte."""
    for channels, kernel in (1, 3), (2, 3), (3, 3), (7, (2, 3)), (9, 1), (14, 1), (135, 3):
        for size, rows in ((4, 7), 3), ((7, 4), 10):
            shape = {"size": size, "rows": rows, "channels": channels, "kernel": kernel}
            layer = random_layer(rows, Kind.CONV_2D, zeros=0, nibbles=True, **shape)
            for scratch in 26 * layer.columns + 48, 80 * layer.columns + 200:
                yield Case(layer, Encoding(Scheme.NIBBLES), scratch, random_input(layer))


def wide_rows():
    """Rows whose sums overflow a DSP lane several times over, for tiles of eight and of four."""
    encodings = [
        *(Encoding(scheme) for scheme in (Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP)),
        *(Encoding(Scheme.BLOCK, block) for block in ((4, 1), (2, 1), (1, 4), (1, 16))),
        Encoding(Scheme.NM, (2, 4)),
    ]
    for encoding in encodings:
        rng = np.random.default_rng([encoding.scheme, *encoding.block])
        layer = random_layer(rng, rows=5, channels=1332, zeros=0, batches=12)
        kept = np.arange(layer.columns) % 4 < (2 if encoding.scheme is Scheme.NM else 4)
        weights = (np.array([[127], [-127], [1], [90], [127]]) * kept).astype(np.int8)
        q = replace(layer.quantization, input_zero_point=0, output_zero_point=0)
        q = replace(q, weight_scales=np.full(1, q.output_scale / q.input_scale / 2**18, np.float32))
        layer = replace(layer, weights=weights, quantization=q)
        inputs = random_input(layer, rng)
        pixels = inputs.reshape(-1, layer.columns)
        pixels[::3], pixels[1::3] = -128, 127
        yield Case(layer, encoding, 16 * layer.columns, inputs)


def short_of_room():
    """Every row-wise scheme with less scratch than one pixel's window, so that it is split."""
    others = Scheme.BLOCK, Scheme.NM, Scheme.CSC
    encodings = [Encoding(s) for s in Scheme if s not in others and not s.is_for_one_pixel]
    encodings += [Encoding(Scheme.BLOCK, block) for block in ((4, 4), (3, 5), (1, 32))]
    encodings += [Encoding(Scheme.NM, (2, 4)), Encoding(Scheme.NM, (3, 16))]
    for number, encoding in enumerate(encodings):
        rng = np.random.default_rng(number)
        pattern = {"nm" if encoding.scheme is Scheme.NM else "block": encoding.block}
        pattern["nibbles"] = encoding.scheme.has_nibbles
        for size, rows, channels, scratch in (3, 6, 107, 0), (4, 7, 107, 700), (15, 26, 9, 0):
            channels += -channels % 4 * (encoding.scheme is Scheme.QUAD)
            shape = {"size": size, "rows": rows, "channels": channels, "kernel": 3}
            layer = _harden(rng, random_layer(rng, Kind.CONV_2D, zeros=0.6, **shape, **pattern))
            yield Case(layer, encoding, scratch, random_input(layer, rng))


def narrow_ranges():
    """Each activation over zero points below, at and above its floor, for tiles and one pixel."""
    for seed, scheme in enumerate((Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP) * 3):
        for activation, zero_point in (1, 9), (2, -128), (2, 120), (3, -128), (3, -40):
            options = {"batches": 13 + seed // 4 * 2, "per_channel": seed % 2 == 0, "zeros": 0.3}
            layer = random_layer(seed, rows=9, activation=activation, **options)
            q = replace(layer.quantization, output_zero_point=zero_point)
            layer = replace(layer, quantization=q)
            scratch = (16, 16, 4)[seed // 4] * layer.columns
            yield Case(layer, Encoding(scheme), scratch, random_input(layer, seed))


def cases(count, first=0):
    """`count` int8 cases for each scheme, and fewer of the other types and of depthwise."""
    for scheme in Scheme:
        seeds = range(first, first + count)
        if scheme.is_for_one_pixel:
            yield from (random_case(seed, scheme) for seed in seeds)
            continue
        depthwise = seeds if scheme is Scheme.TAPS else seeds[::8]
        for precision, step in zip(Precision, (1, 8, 8), strict=True):
            if precision is Precision.FLOAT32 and scheme.has_nibbles:
                continue
            yield from (random_case(seed, scheme, precision) for seed in seeds[::step])
            for seed in depthwise[::step]:
                yield random_case(seed, scheme, precision, Kind.DEPTHWISE_CONV_2D)
