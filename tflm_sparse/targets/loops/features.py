"""Which parts of the kernel library a packed layer uses: see custom_ops/kernels/tfs_config.h."""

from tflm_sparse.ops.layers.layer import Kind
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.header import Header, read_header
from tflm_sparse.targets.loops.bands import bands
from tflm_sparse.targets.loops.depthwise import depthwise_features, rows_together
from tflm_sparse.targets.loops.schedule import schedule
from tflm_sparse.targets.loops.tilings import is_pointwise


def header_features(header: Header) -> frozenset[str]:
    scheme = header.encoding.scheme
    names = {header.precision.name, scheme.name}
    if header.geometry.pixels > 1 or not is_pointwise(header.geometry):
        names.add("TILES")
    if header.kind is Kind.DEPTHWISE_CONV_2D:
        names.add("DEPTHWISE")
    if rows_together(header):
        names |= depthwise_features(header)
    elif bands(header):
        names |= {"DENSE_TILE", "BITMAP_TILE"} if scheme is Scheme.BITMAP else {"DENSE_TILE"}
    elif scheme is not Scheme.CSC:
        used = [tiling for tiling in schedule(header).tiles if tiling.tuned]
        names.update(f"{scheme.name}_{'TILE' if t.lanes > 1 else 'PIXEL'}" for t in used)
    return frozenset(names)


def features(blob: bytes) -> frozenset[str]:
    """The switches that this layer needs, each without its `TFS_WITH_` prefix."""
    return header_features(read_header(blob))
