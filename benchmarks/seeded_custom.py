"""Recipes for TFLM's own custom operators: signal processing, detection and TFLM_DECODE."""

import numpy as np
from flatbuffers import flexbuffers
from seeded_operators import BOOL, FLOAT32, INT8, INT16, INT32, recipe, scalar

from tflm_sparse.model import Tensor, TensorType, decode

UINT32, UINT64 = TensorType.UINT32, TensorType.UINT64
TFLM_TYPES = {FLOAT32: 1, INT32: 2, INT16: 7}
"""The numbers of TfLiteType, which are not the schema's."""


def custom(m, inputs, outputs, **options):
    return m.model(inputs, outputs, custom_options=bytes(flexbuffers.Dumps(options)))


def shorts(values):
    return Tensor.constant(np.asarray(values, np.int16))


@recipe(["SignalDelay", "SignalWindow", "SignalFftAutoScale", "SignalEnergy"])
def samples(m):
    length = 2 * m.between(16, 256)
    source, output = m.input((length,)), m.tensor((length,))
    match m.code:
        case "SignalDelay":
            return custom(m, [source], [output], delay_length=m.between(1, 64))
        case "SignalWindow":
            return custom(m, [source, m.constant((length,))], [output], shift=12)
        case "SignalFftAutoScale":
            return custom(m, [source], [output, m.tensor((), INT32)])
    energies = m.tensor((length // 2,), UINT32)
    return custom(m, [source], [energies], start_index=0, end_index=length // 2)


@recipe(["SignalRfft", "SignalIrfft"])
def transform(m):
    length = m.pick(32, 64, 128, 256, 512)
    before, after = (length, length + 2)[:: 1 if m.code == "SignalRfft" else -1]
    options = {"T": TFLM_TYPES.get(m.type, 0), "fft_length": length}
    return custom(m, [m.input((before,))], [m.tensor((after,))], **options)


@recipe(["SignalFramer", "SignalStacker", "SignalOverlapAdd"])
def frames(m):
    step, count, valid = m.between(8, 160), m.between(2, 4), m.tensor((), BOOL)
    if m.code == "SignalOverlapAdd":
        options = {"T": TFLM_TYPES.get(m.type, 0), "frame_step": step}
        return custom(m, [m.input((1, count * step))], [m.tensor((step,))], **options)
    if m.code == "SignalFramer":
        options = {"frame_size": count * step, "frame_step": step, "prefill": True}
        return custom(m, [m.input((step,))], [m.tensor((1, count * step)), valid], **options)
    options = {"stacker_left_context": count - 1, "stacker_right_context": 0, "stacker_step": 1}
    outputs = [m.tensor((count * step,)), valid]
    return custom(m, [m.input((step,))], outputs, num_channels=step, **options)


@recipe(["SignalFilterBank"])
def filter_bank(m):
    channels, width = m.between(8, 64), m.between(2, 10)
    starts, bins = shorts(np.arange(channels + 1) * width), (channels + 1) * width
    weights = [m.constant((bins,), INT16) for _ in range(2)]
    inputs = [m.input((bins,)), *weights, starts, starts, shorts([width] * (channels + 1))]
    return custom(m, inputs, [m.tensor((channels,), UINT64)], num_channels=channels)


@recipe(
    [
        "SignalFilterBankLog",
        "SignalFilterBankSquareRoot",
        "SignalFilterBankSpectralSubtraction",
        "SignalPCAN",
    ]
)
def channels_of_a_bank(m):
    shape, root = (m.between(8, 64),), m.code == "SignalFilterBankSquareRoot"
    source, output = m.input(shape, UINT64 if root else UINT32), m.tensor(shape, UINT32)
    m.values[source] <<= 30 if root else 10
    if root:
        return custom(m, [source, scalar(2)], [output])
    if m.code == "SignalPCAN":
        inputs = [source, m.input(shape, UINT32), m.constant((125,), INT16)]
        return custom(m, inputs, [output], snr_shift=6)
    if m.code == "SignalFilterBankLog":
        options = {"input_correction_bits": 3, "output_scale": 64}
        return custom(m, [source], [m.tensor(shape, INT16)], **options)
    options = {"smoothing": 400, "one_minus_smoothing": 15984}
    options |= {f"alternate_{name}": value for name, value in options.items()}
    options |= {"clamping": False, "min_signal_remaining": 800, "num_channels": shape[0]}
    options |= {"smoothing_bits": 10, "spectral_subtraction_bits": 14}
    return custom(m, [source], [output, m.tensor(shape, UINT32)], **options)


@recipe(["CIRCULAR_BUFFER"])
def circular_buffer(m):
    source = m.input((1, 1, 1, m.between(4, 96)))
    output = m.like(source, (1, m.between(2, 12), 1, source.shape[3]))
    return custom(m, [source], [output], cycles_max=1)


@recipe(["TFLite_Detection_PostProcess"])
def detection(m):
    """A detection model in which about one score in fifty passes, as with a few objects in view."""
    boxes, classes, most = m.between(20, 200), m.between(1, 10), 10
    corners, scores = m.input((1, boxes, 4)), m.input((1, boxes, classes + 1))
    anchors = Tensor.constant(m.rng.uniform(0.1, 0.9, (boxes, 4)).astype(np.float32))
    outputs = [m.tensor(shape, FLOAT32) for shape in ((1, most, 4), (1, most), (1, most), (1,))]
    options = {"max_detections": most, "max_classes_per_detection": 1, "num_classes": classes}
    options |= {"nms_score_threshold": 3.84, "nms_iou_threshold": 0.5}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    return custom(m, [corners, scores, anchors], outputs, **options)


@recipe([decode.NAME])
def pruned_constant(m):
    dense = m.constant(m.shape(), scale=0.01 if m.type in (INT8, INT16) else None)
    kept = m.rng.random(dense.shape) < m.rng.uniform(0.05, 0.6)
    dense.data = (dense.array * kept).astype(dense.dtype).tobytes()
    return m.graph([decode.operator(dense, m.like(dense))])
