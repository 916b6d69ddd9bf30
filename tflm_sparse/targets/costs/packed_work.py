"""The work that the kernels do for a layer, as named counts that a core's prices multiply."""

from collections import defaultdict

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.ops.layers import Geometry, Precision
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme, csc
from tflm_sparse.packed.formats.nm import RUN
from tflm_sparse.targets.costs.depthwise_work import depthwise_work
from tflm_sparse.targets.costs.helium_work import band_work
from tflm_sparse.targets.loops.bands import bands
from tflm_sparse.targets.loops.depthwise import rows_together
from tflm_sparse.targets.loops.schedule import schedule
from tflm_sparse.targets.loops.tilings import ANY_BLOCK, Tiling, is_pointwise

Counts = defaultdict[str, float]
_BODY = 32
"""Entries that the decoder, or an unrolled loop, takes at a time."""
_PADDING_BYTES = 64
_STRETCH = 352
"""The longest int16x8 row that is finished in 32 bits."""


def work(header: Header, entries: int) -> Counts:
    """`entries` is the encoding's count of stored values."""
    counts: Counts = defaultdict(float, call=1)
    if header.encoding.scheme is Scheme.CSC:
        _columnwise(counts, header, entries)
        return counts
    if rows_together(header):
        counts.update(depthwise_work(header, entries))
    elif banded := bands(header):
        counts.update(band_work(header, entries, banded))
        return counts  # It clamps as it goes.
    else:
        _tiled(counts, header, entries)
    if header.precision is Precision.INT8 and header.limits != (-128, 127):
        counts["clamp"] += header.geometry.pixels * header.rows
    return counts


def _columnwise(counts: Counts, header: Header, entries: int) -> None:
    pixels, kind = header.geometry.pixels, header.precision.name
    counts[f"csc {kind} entry"] += pixels * entries
    counts["csc column"] += pixels * header.columns * ceil_div(header.rows, csc.BAND)
    counts[f"csc {kind} row"] += pixels * header.rows


def _tiled(counts: Counts, header: Header, entries: int) -> None:
    plan = schedule(header)
    if header.encoding.scheme is Scheme.BLOCK:
        # The rows that fill up a ragged last band are stored, but not computed.
        height = header.encoding.block[0]
        entries = entries * header.rows // (header.rows + -header.rows % height)
    for tiling, tiles in plan.tiles.items():
        general_rows = 0 if tiling.any_row or tiling.spills else header.wide_rows
        tuned_share = 1 - general_rows / header.rows if tiling.tuned else 0
        counts["tile"] += tiles * header.geometry.groups
        _packing(counts, header, tiling, tiles, plan.slides)
        if tuned_share:
            _tuned(counts, header, entries, tiling, tiles * tuned_share)
        if tuned_share < 1:
            _general(counts, header, entries, f"x{tiling.lanes}", tiles * (1 - tuned_share))
    if plan.direct_pixels:
        _general(counts, header, entries, "direct", plan.direct_pixels)


def _tuned(counts: Counts, header: Header, entries: int, tiling: Tiling, tiles: float) -> None:
    loop, rows = f"{tiling.tuned} x{tiling.lanes}", header.rows * tiles
    filled = 1 + -header.rows % tiling.rows_at_once / header.rows
    counts[f"{loop} entry"] += entries * tiles * filled
    counts[f"{loop} row"] += rows * filled
    counts[f"{loop} long row"] += rows * min(1, max(0, entries / header.rows / _BODY - 0.5))
    if header.encoding.scheme is Scheme.BITMAP:
        counts[f"{loop} mask"] += rows * ceil_div(header.columns, 32)
    if loop.startswith(ANY_BLOCK):
        counts[f"{loop} block"] += entries * tiles / header.encoding.block[1]
    if header.precision is Precision.INT8:
        _tuned_int8(counts, header, entries, tiling, tiles)
        return
    outputs = header.rows * min(tiles * tiling.lanes, header.geometry.pixels)
    counts[f"{header.precision.name} x{tiling.lanes} output"] += outputs
    if header.precision is Precision.INT16X8 and (
        not header.wide_accumulator or entries > _STRETCH * header.rows
    ):
        counts["64-bit row"] += rows
        counts["64-bit output"] += outputs


def _tuned_int8(counts: Counts, header: Header, entries: int, tiling: Tiling, tiles: float) -> None:
    rows = header.rows * tiles
    if tiling.partial:
        quads = min(tiles * tiling.lanes, header.geometry.pixels + 3) // 4
        counts["quad entry"] += entries * quads
        counts["quad row"] += header.rows * quads
    if header.encoding.scheme is Scheme.NM:
        counts[f"short run entry x{tiling.lanes}"] += rows * (entries // header.rows % RUN)
    wide_rows = header.wide_rows * tiles
    if tiling.spills:
        in_pieces = header.encoding.scheme in (Scheme.DENSE, Scheme.BITMAP)
        length = header.columns if in_pieces else entries / header.rows
        counts["spilled lane"] += wide_rows * tiling.lanes
        counts["spilled column" if in_pieces else "spilled entry"] += wide_rows * length
    counts["mended wide row" if tiling.any_row else "skipped wide row"] += wide_rows
    if tiling.lanes == 1 and header.per_row:
        counts["pixel row scale"] += rows
    counts[f"signed row x{tiling.lanes}"] += rows * (header.zero_points[1] != -128)
    counts["spread row"] += rows * (tiling.lanes > 1 and not header.per_row)


def _general(counts: Counts, header: Header, entries: int, lanes: str, tiles: float) -> None:
    scheme, rows = header.encoding.scheme, header.rows * tiles
    length = header.columns if scheme is Scheme.BITMAP else entries / header.rows
    decodes = rows * max(1, length / _BODY + 0.5)
    loop = f"general {header.precision.name} {lanes}"
    counts[f"{loop} entry"] += entries * tiles
    counts[f"{loop} batch"] += decodes
    counts[f"{loop} row"] += rows
    counts[f"decode {scheme.name} entry"] += entries * tiles
    counts[f"decode {scheme.name} batch"] += decodes
    if scheme is Scheme.BLOCK:
        counts["decode block"] += entries * tiles / header.encoding.block[1]


def _packing(counts: Counts, header: Header, tiling: Tiling, tiles: int, slides: bool) -> None:
    g, lanes = header.geometry, tiling.lanes
    columns = f"pack {header.precision.name} x{lanes} column"
    if is_pointwise(g):
        if lanes > 1:
            counts[columns] += tiles * g.channels
            counts["pack run lane"] += tiles * g.groups * lanes
        return
    lines: float = tiles * g.groups * g.kernel[0]
    if slides:
        strips = tiles / g.output[0]
        lines = strips * g.kernel[0] + (tiles - strips) * g.stride[0]
        tile_bytes = header.columns * tiling.column_bytes
        advance = tile_bytes // g.kernel[0] * g.stride[0]
        moves = strips * ((g.output[0] - 1) // ((header.scratch_bytes - tile_bytes) // advance + 1))
        counts["moved byte"] += moves * (tile_bytes - advance)
    depth, windows = g.channels // g.groups, tiles * g.groups
    pieces = _pieces(g, lanes)
    runs = 1 + (lanes - 1) / g.output[1] * bool(g.output[1] % lanes)
    calls = lines * pieces
    # A narrow piece goes through its kernel rows with the sources that it has.
    narrow = g.kernel[1] * depth <= pieces * _PADDING_BYTES and g.dilation[0] == 1
    searches = windows * pieces if narrow else calls
    counts[columns] += lines * g.kernel[1] * depth
    counts["window run"] += windows * runs
    counts["window piece run"] += windows * pieces * runs
    counts["window search run"] += searches * runs
    counts["window search lane"] += searches * lanes
    counts["window call"] += calls
    counts["window call lane"] += calls * lanes
    counts["padded call lane"] += lines * (pieces - 1) * (depth // _PADDING_BYTES) * lanes


def _pieces(g: Geometry, lanes: int) -> float:
    """Into how many parts a tile's kernel row is cut, where its lanes cross the image's sides."""
    if g.groups > 1 or g.dilation[1] > 1:
        return g.kernel[1]
    stride, left = g.stride[1], g.padding[1]
    right = max(0, (g.output[1] - 1) * stride + g.kernel[1] - left - g.input[1])
    crossings = ceil_div(left, stride) + ceil_div(right, stride)
    return min(g.kernel[1], 1 + crossings * min(1, lanes / g.output[1]))
