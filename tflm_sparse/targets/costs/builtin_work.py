"""The work of a stock operator, as the number of times that each of its kernel's loops goes round.

Counting the loops as CMSIS-NN writes them, with their unrolled bodies and their leftovers, is what
lets one price for each carry over to shapes that were never measured.
"""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Operator
from tflm_sparse.ops.layers import Geometry
from tflm_sparse.targets.cores import Isa
from tflm_sparse.targets.costs import cmsis
from tflm_sparse.targets.costs.cmsis import Call, Kernel

Counts = dict[str, int]

_IM2COL_DEPTHWISE = (Kernel.DEPTHWISE_FAST, Kernel.DEPTHWISE_FAST_16)


def work(operator: Operator, isa: Isa) -> tuple[str, Counts]:
    """The name of the kernel that runs `operator`, and its counts."""
    call = cmsis.dispatch(operator, isa) or _as_matrix_product(operator)
    name, counts = (call.kernel.value, _layer(call, isa)) if call else _elementwise(operator)
    return name, {"call": 1, **counts}


def _layer(call: Call, isa: Isa) -> Counts:
    g, rows = call.geometry, call.rows
    taps = g.kernel[0] * g.kernel[1]
    depth = g.channels // g.groups
    match call.kernel:
        case Kernel.FULLY_CONNECTED | Kernel.FULLY_CONNECTED_BY_ROW | Kernel.FULLY_CONNECTED_16:
            return _matrix_by_vector(call, isa)
        case Kernel.POINTWISE | Kernel.ONE_ROW:
            # Only an unstrided 1x1 conv takes all of its pixels in one product.
            whole = call.kernel is Kernel.POINTWISE and g.stride == (1, 1)
            products = 1 if whole else g.batches * g.output[0]
            return _matrix_product(products, g.pixels // products, rows, taps * depth, isa)
        case Kernel.CONV | Kernel.CONV_16:
            products, copies = g.batches * g.groups, g.pixels * g.groups * taps
            pixels = g.output[0] * g.output[1]
            return {
                "patch": g.pixels * g.groups,
                "tap copied": copies,
                "byte copied": copies * depth,
                "unaligned byte copied": copies * depth if depth % 4 else 0,
                **_matrix_product(products, pixels, rows // g.groups, taps * depth, isa),
            }
        case Kernel.REFERENCE_CONV | Kernel.REFERENCE_FULLY_CONNECTED:
            outputs, inside = g.pixels * rows, g.taps_inside * rows
            return {
                "output": outputs,
                "kernel row": outputs * g.kernel[0],
                "tap": outputs * taps,
                "multiply": inside * depth,
            }
    return _depthwise(call, isa)


def _matrix_by_vector(call: Call, isa: Isa) -> Counts:
    batches, columns = call.geometry.batches, call.geometry.channels
    lanes = 8 if call.kernel is Kernel.FULLY_CONNECTED_16 else 16
    height, width = {"portable": (3, 1), "dsp": (2, 4), "helium": (3, lanes)}[isa]
    groups, spare_rows = divmod(call.rows, height)
    steps = ceil_div(columns, width)
    return {
        "vector": batches,
        "output": batches * call.rows,
        "step": batches * groups * steps,
        "step of a spare row": batches * spare_rows * steps,
        "spare column": batches * call.rows * (columns % 4),
    }


def _matrix_product(products: int, pixels: int, rows: int, columns: int, isa: Isa) -> Counts:
    """Tiles are two pixels by two rows, or on Helium four pixels by one row."""
    helium = isa == "helium"
    tiles_across, spare_pixels = divmod(pixels, 4 if helium else 2)
    tiles_down, spare_rows = divmod(rows, 1 if helium else 2)
    tiles = tiles_across * tiles_down
    steps = ceil_div(columns, 16) if helium else columns
    counts = {
        "product": 1,
        "pixel": pixels,
        "row": rows,
        "weight summed": rows * columns,
        "output": pixels * rows,
        "output of a spare pixel": spare_pixels * rows,
        "step": tiles * steps,
        "step of a spare pixel": spare_pixels * tiles_down * steps,
        "step of a spare row": spare_rows * pixels * steps,
        "step beyond sixteens": tiles * (columns % 16),
        "step beyond fours": tiles * (columns % 4),
    }
    return {name: products * count for name, count in counts.items()}


def _depthwise(call: Call, isa: Isa) -> Counts:
    """Channels go four at a time, and Helium masks the last few off instead of looping on."""
    g, rows = call.geometry, call.rows
    every_tap = g.pixels * g.kernel[0] * g.kernel[1]
    copies = call.kernel in _IM2COL_DEPTHWISE
    taps = every_tap if copies else g.taps_inside
    fours, spare = (ceil_div(rows, 4), 0) if copies and isa == "helium" else divmod(rows, 4)
    blocks = ceil_div(rows, cmsis.HELIUM_CHANNEL_BLOCK) if isa == "helium" else 1
    return {
        "pixel": g.pixels,
        "input channel": g.pixels * g.channels,
        "dilated output": g.pixels * rows * sum(step > 1 for step in g.dilation),
        "kernel row": g.pixels * g.kernel[0] * rows,
        "four outputs": g.pixels * fours,
        "spare output": g.pixels * spare,
        "four multiplies": taps * fours,
        "spare multiply": taps * spare,
        "tap copied": every_tap * blocks if copies else 0,
        "multiply of a spare pixel": every_tap // g.pixels * (g.pixels % 4) * rows if copies else 0,
    }


def _as_matrix_product(operator: Operator) -> Call | None:
    """A FullyConnected call with as many multiplies, for the other operators that have weights."""
    source = operator.input(2 if operator.name == "TRANSPOSE_CONV" else 0)
    if not (source and source.size and source.shape and operator.outputs):
        return None
    columns = source.shape[-1]
    match operator.name:
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            weights = sum(matrix.size for matrix in operator.inputs[1:9] if matrix)
        case "SVDF":
            weights = sum(matrix.size for matrix in operator.inputs[1:3] if matrix)
        case "TRANSPOSE_CONV":
            weights = sum(matrix.size for matrix in operator.inputs[1:2] if matrix)
        case "BATCH_MATMUL":
            weights = operator.outputs[0].size * columns * columns // source.size
        case _:
            return None
    kernels = {"int8": Kernel.FULLY_CONNECTED, "int16": Kernel.FULLY_CONNECTED_16}
    kernel = kernels.get(source.type_name, Kernel.REFERENCE_FULLY_CONNECTED)
    return Call(kernel, Geometry(source.size // columns, columns), weights // columns)


def _elementwise(operator: Operator) -> tuple[str, Counts]:
    """Named like "ADD int8 broadcast", from the general to the particular."""
    inputs = [tensor for tensor in operator.inputs if tensor]
    if not inputs or not operator.outputs:
        return operator.name, {}
    source, output = inputs[0], operator.outputs[0]
    name = f"{operator.name} {source.type_name}"
    if operator.name in ("ADD", "MUL", "SUB") and source.size != inputs[-1].size:
        name += " broadcast"
    outputs = sum(tensor.size for tensor in operator.outputs)
    window = [getattr(operator.options, side, 0) for side in ("filterHeight", "filterWidth")]
    reads = outputs * max(window[0], 0) * max(window[1], 0) or source.size
    channels = max(output.shape[-1:], default=1) or 1
    return name, {"output": outputs, "read": reads, "pixel read": reads // channels}
