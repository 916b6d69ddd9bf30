"""The loops of the stock Conv, depthwise and FullyConnected kernels, and how often each goes round.

Unrolled bodies and their leftovers are counted apart.
"""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.targets.cores import CMSIS_NN, Isa, Target
from tflm_sparse.targets.costs import cmsis
from tflm_sparse.targets.costs.cmsis import Call, Kernel

Counts = dict[str, int]


def layer_work(operator: Operator, target: Target) -> tuple[str, Counts] | None:
    """Returns the name of the kernel that runs a layer, and its counts; None if it is no layer."""
    call = cmsis.dispatch(operator, target.isa)
    if call is None:
        return None
    source, weights = operator.tensors[:2]
    if target.stock == CMSIS_NN:
        name, counts = call.kernel.value, _layer(call, target.isa)
    else:
        name, counts = _plain_layer(operator, call)
    if weights.type not in (TensorType.INT8, source.type):
        name += f" {weights.type_name} weights"
        counts["weight unpacked"] = weights.size
    elif source.type == TensorType.INT16:
        name += _int16_variant(operator, weights)
    return name, counts


def _int16_variant(operator: Operator, weights: Tensor) -> str:
    if weights.type == TensorType.INT16:
        return " int16 weights"
    if operator.code != Op.FULLY_CONNECTED:
        return ""
    return " by row" if weights.quantization and weights.quantization.scale.size > 1 else ""


def _plain_layer(operator: Operator, call: Call) -> tuple[str, Counts]:
    """The name and counts of ESP-NN's generic int8 kernel, or else of TFLM's own loops."""
    g, source = call.geometry, operator.tensors[0]
    depthwise = operator.code == Op.DEPTHWISE_CONV_2D
    name = f"{operator.name} {source.type_name}"
    if source.type != TensorType.INT8 or g.dilation != (1, 1) or (g.groups > 1 and not depthwise):
        return f"reference {name}", _depthwise(call, "portable") if depthwise else _dots(call)
    if not depthwise:
        return name + " 1x1" * (g.kernel == (1, 1) and operator.code == Op.CONV_2D), _dots(call)
    multiplier = call.rows // g.channels
    if multiplier == 1:
        return name, _depthwise(call, "portable")
    # Outputs go four at a time within each input channel.
    counts = _depthwise(Call(call.kernel, g, multiplier), "portable")
    once = "pixel", "input channel"
    return f"{name} multiplied", {
        loop: count if loop in once else count * g.channels for loop, count in counts.items()
    }


def _dots(call: Call) -> Counts:
    """The counts of a kernel that makes one sum at a time, over taps and then channels."""
    g, depth = call.geometry, call.geometry.channels // call.geometry.groups
    outputs, inside = g.pixels * call.rows, g.taps_inside * call.rows
    return {
        "pixel": g.pixels,
        "output": outputs,
        "kernel row": outputs * g.kernel[0],
        "tap": outputs * g.kernel[0] * g.kernel[1],
        "tap inside": inside,
        "multiply": inside * depth,
        "spare multiply": inside * (depth % 4),
    }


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
            return _dots(call)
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
    """The counts of products in tiles of two pixels by two rows, or on Helium four by one."""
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
    """The counts of a kernel that takes four channels at a time. Helium masks off the last few."""
    g, rows = call.geometry, call.rows
    every_tap = g.pixels * g.kernel[0] * g.kernel[1]
    copies = call.kernel is Kernel.DEPTHWISE_FAST
    taps = every_tap if copies else g.taps_inside
    fours, spare = (ceil_div(rows, 4), 0) if copies and isa == "helium" else divmod(rows, 4)
    blocks = ceil_div(rows, cmsis.HELIUM_CHANNEL_BLOCK) if isa == "helium" else 1
    return {
        "pixel": g.pixels,
        "input channel": g.pixels * g.channels,
        "dilated output": g.pixels * rows * sum(step > 1 for step in g.dilation),
        "kernel row": g.pixels * g.kernel[0] * rows,
        "tap": 0 if copies else every_tap * rows,
        "four outputs": g.pixels * fours,
        "spare output": g.pixels * spare,
        "four multiplies": taps * fours,
        "spare multiply": taps * spare,
        "tap copied": every_tap * blocks if copies else 0,
        "multiply of a spare pixel": every_tap // g.pixels * (g.pixels % 4) * rows if copies else 0,
    }
