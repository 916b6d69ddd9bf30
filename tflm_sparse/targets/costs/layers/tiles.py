"""The work of the tile driver and its loops, as named counts."""

from collections import defaultdict
from math import exp

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.ops.layers import Geometry, Precision
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.formats.nm import RUN
from tflm_sparse.targets.costs.layers import split
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.tiles import Sweep, TilePlan

Counts = defaultdict[str, float]
_BODY = 32
"""Entries that the decoder, or an unrolled loop, takes at a time."""
_STRETCH, _NIBBLE_STRETCH = 352, 4096
"""The longest int16x8 rows that are finished in 32 bits."""


def work(call: Call, plan: TilePlan, entries: int) -> Counts:
    header = call.header
    counts: Counts = defaultdict(float, call=1)
    if header.encoding.scheme is Scheme.BLOCK:
        # The rows that fill up a ragged last panel are stored, but not computed.
        height = header.encoding.block[0]
        entries = entries * header.rows // (header.rows + -header.rows % height)
    for sweep in plan.sweeps:
        general_rows = 0 if sweep.has("ANY_ROW") or sweep.tiling.spills else header.wide_rows
        tuned_share = 1 - general_rows / header.rows if sweep.loop else 0
        counts[f"tile x{sweep.tiling.lanes}"] += sweep.tiles * header.geometry.groups
        _gathering(counts, call, sweep, plan.slides)
        if tuned_share:
            _tuned(counts, header, entries, sweep, tuned_share)
        if tuned_share < 1:
            lanes = f"x{sweep.tiling.lanes}"
            _general(counts, header, entries, lanes, sweep.tiles * (1 - tuned_share))
    if plan.split:
        counts.update(split.work(call, entries, plan.left))
    elif plan.left and header.precision is not Precision.INT8:
        _looked_up(counts, header, entries, plan.left)
    elif plan.left:
        _general(counts, header, entries, "direct", plan.left)
    return counts


def _tuned(counts: Counts, header: Header, entries: int, sweep: Sweep, share: float) -> None:
    """Adds the work of a sweep's tuned loop, which takes this `share` of the rows."""
    assert sweep.loop
    loop, lanes, tiles = sweep.loop.function, sweep.tiling.lanes, sweep.tiles * share
    rows, outputs = header.rows * tiles, header.rows * sweep.pixels * share
    filled = 1 + -header.rows % sweep.loop.rows_together / header.rows
    counts[f"{loop} entry"] += entries * tiles * filled
    counts[f"{loop} row"] += rows * filled
    counts[f"{loop} long row"] += rows * min(1, max(0, entries / header.rows / _BODY - 0.5))
    if header.encoding.scheme.has_masks:
        counts[f"{loop} mask"] += rows * ceil_div(header.columns, 32)
    if header.encoding.scheme is Scheme.BLOCK:
        counts[f"{loop} block"] += entries * tiles / header.encoding.block[1]
    if header.precision is Precision.INT8:
        _tuned_int8(counts, header, entries, sweep, share)
        return
    counts[f"x{lanes} output"] += outputs
    stretch = _NIBBLE_STRETCH if header.encoding.scheme.has_nibbles else _STRETCH
    if (
        header.precision is Precision.INT16X8
        and loop.startswith("tfs_portable")
        and (not header.int64_sums or entries > stretch * header.rows)
    ):
        counts["64-bit row"] += rows
        counts["64-bit output"] += outputs


def _tuned_int8(counts: Counts, header: Header, entries: int, sweep: Sweep, share: float) -> None:
    lanes, tiles = sweep.tiling.lanes, sweep.tiles * share
    rows, wide_rows = header.rows * tiles, header.wide_rows * tiles
    if sweep.has("PARTIAL"):
        quads = ceil_div(sweep.pixels, 4) * share
        counts["quad entry"] += entries * quads
        counts["quad row"] += header.rows * quads
    if header.encoding.scheme is Scheme.NM:
        counts[f"short run entry x{lanes}"] += rows * (entries // header.rows % RUN)
    if sweep.tiling.spills:
        in_pieces = header.encoding.scheme in (Scheme.DENSE, Scheme.BITMAP)
        length = header.columns if in_pieces else entries / header.rows
        counts["spilled lane"] += wide_rows * lanes
        counts["spilled column" if in_pieces else "spilled entry"] += wide_rows * length
    counts["mended wide row" if sweep.has("ANY_ROW") else "skipped wide row"] += wide_rows
    if lanes == 1:
        counts["pixel row scale"] += rows * header.per_row
        counts["unaligned entry"] += entries * tiles * (header.columns % 4 > 0)
    counts[f"clamped row x{lanes}"] += rows * header.has_narrow_range
    counts[f"signed row x{lanes}"] += rows * (header.zero_points[1] != -128)
    counts["spread row"] += rows * (lanes > 1 and not header.per_row)


def _general(counts: Counts, header: Header, entries: int, lanes: str, tiles: float) -> None:
    scheme, rows = header.encoding.scheme, header.rows * tiles
    length = header.columns if scheme.has_masks else entries / header.rows
    decodes = rows * max(1, length / _BODY + 0.5)
    loop = f"general {lanes}"
    counts[f"{loop} entry"] += entries * tiles
    counts[f"{loop} batch"] += decodes
    counts[f"{loop} row"] += rows
    counts[f"decode {scheme.name} entry"] += entries * tiles
    counts[f"decode {scheme.name} batch"] += decodes
    if scheme is Scheme.BLOCK:
        counts["decode block"] += entries * tiles / header.encoding.block[1]


def _looked_up(counts: Counts, header: Header, entries: int, pixels: int) -> None:
    """Adds the work of custom_ops/kernels/tfs_lookup.c."""
    turns, quads = ceil_div(pixels, 16), ceil_div(pixels, 4)
    taps = header.geometry.kernel[0] * header.geometry.kernel[1]
    visits = header.rows * taps * (1 - exp(-entries / header.rows / taps)) + entries / _BODY
    _general(counts, header, entries, "lookup", turns)
    counts["lookup turn"] = turns
    counts["lookup tap"] = turns * visits
    counts["lookup quad tap"] = quads * visits
    counts["lookup quad entry"] = quads * entries
    counts["lookup output"] = pixels * header.rows


def _gathering(counts: Counts, call: Call, sweep: Sweep, slides: bool) -> None:
    header, tiling, tiles = call.header, sweep.tiling, sweep.tiles
    g, lanes = header.geometry, tiling.lanes
    columns = f"gather x{lanes} column"
    if g.is_pointwise:
        if lanes > 1:
            counts[columns] += tiles * g.channels
            counts["gather run lane"] += tiles * g.groups * lanes
        return
    lines: float = tiles * g.groups * g.kernel[0]
    windows: float = tiles * g.groups
    if slides:
        strips = tiles / g.output[0]
        lines = strips * g.kernel[0] + (tiles - strips) * g.stride[0]
        tile_bytes = header.columns * tiling.column_bytes
        advance = tile_bytes // g.kernel[0] * g.stride[0]
        moves = strips * ((g.output[0] - 1) // ((call.scratch_bytes - tile_bytes) // advance + 1))
        windows = strips + moves
        counts["moved byte"] += moves * (tile_bytes - advance)
    depth = g.channels // g.groups
    pieces = _pieces(g, lanes)
    runs = 1 + (lanes - 1) / g.output[1] * bool(g.output[1] % lanes and not slides)
    calls = lines * pieces
    # A piece that is narrow, or has no padding, goes through its kernel rows in one search.
    narrow = g.kernel[1] * depth <= pieces * split.PADDING_BYTES
    searches = windows * pieces if narrow else windows + lines * (pieces - 1)
    searches = searches if g.dilation[0] == 1 else calls
    counts[columns] += lines * g.kernel[1] * depth
    counts["window run"] += windows * runs
    counts["window piece run"] += windows * pieces * runs
    counts["window search run"] += searches * runs
    counts["window search lane"] += searches * lanes
    counts["window call"] += calls
    counts["window call lane"] += calls * lanes
    counts["padded call lane"] += lines * (pieces - 1) * (depth // split.PADDING_BYTES) * lanes


def _pieces(g: Geometry, lanes: int) -> float:
    """Into how many parts a tile's kernel row is cut, where its lanes cross the image's sides."""
    if g.groups > 1 or g.dilation[1] > 1:
        return g.kernel[1]
    stride, left = g.stride[1], g.padding[1]
    right = max(0, (g.output[1] - 1) * stride + g.kernel[1] - left - g.input[1])
    crossings = ceil_div(left, stride) + ceil_div(right, stride)
    return min(g.kernel[1], 1 + crossings * min(1, lanes / g.output[1]))
