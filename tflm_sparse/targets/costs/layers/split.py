"""The work of the split driver, custom_ops/kernels/tfs_split.c, as named counts."""

from math import lcm

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops import Call

_ROWS = 4
_MASK_BITS = 32
_SUMS_BYTES = 16
_BATCH = 32
PADDING_BYTES = 64


def work(call: Call, entries: int, pixels: int) -> dict[str, float]:
    """The counts for the call's last `pixels` pixels."""
    own = max(call.scratch_bytes, call.table.number("SPLIT_STACK_BYTES"))
    lent = pixels // 4
    lent_bytes = lent * call.header.rows
    if lent_bytes // 2 < own + 2:
        return _stage(call, entries, pixels, own)
    most = _stage(call, entries, pixels - lent, lent_bytes - 3)
    return {name: most[name] + count for name, count in _stage(call, entries, lent, own).items()}


def _stage(call: Call, entries: int, pixels: int, room: int) -> dict[str, float]:
    header, g, scheme = call.header, call.header.geometry, call.header.encoding.scheme
    columns, depth = header.columns, g.channels // g.groups
    width = min(room // 10, columns + _MASK_BITS - 1) // _MASK_BITS * _MASK_BITS
    if scheme is Scheme.DENSE:
        width, blocks = columns, ceil_div(pixels, room // _SUMS_BYTES)
    else:
        blocks = ceil_div(pixels, (room - _ROWS * width) // _SUMS_BYTES)
    panels, pieces = g.groups * ceil_div(header.rows // g.groups, _ROWS), ceil_div(columns, width)
    longest = depth * (g.kernel[1] if g.groups == g.dilation[1] == 1 else 1)
    runs = panels * (pieces + columns // longest - ceil_div(columns, lcm(width, longest)))
    lines = blocks + (pixels - 1) // g.output[1]
    # An edge's padding is multiplied a short buffer at a time.
    edges = runs * pixels * g.edge_count(1) / g.output[1]
    padded = panels * pixels * columns * (1 - g.inside(1) / g.output[1] / g.kernel[1])
    counts: dict[str, float] = {
        "block": panels * blocks,
        "run": runs * blocks,
        "run line": runs * lines,
        "run edge": edges + padded / PADDING_BYTES,
        "run pixel": runs * pixels,
        "odd run pixel": runs * pixels * (longest % 4 > 0),
        "product": panels * pixels * columns,
        "output": header.rows * pixels,
        "wide output": header.wide_rows * pixels,
    }
    if scheme is Scheme.BITMAP:
        counts["mask"] = header.rows * (blocks + 1) * ceil_div(columns, _MASK_BITS)
        counts["masked entry"] = entries * blocks
    elif scheme is not Scheme.DENSE:
        # Each piece but a row's last decodes one batch that the next piece decodes again.
        again = header.rows * (pieces - 1) * min(_BATCH, entries / header.rows)
        counts["piece row"] = header.rows * pieces * blocks
        counts[f"{scheme.name} entry"] = entries + (entries + again) * blocks
    counts["zeroed column"] = panels * blocks * pieces * width * (scheme is not Scheme.DENSE)
    return {f"split {name}": count for name, count in counts.items()}
