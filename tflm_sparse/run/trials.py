"""One operator's record, laid out to run band by band with noise around all that it may touch."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.rounding import round_up
from tflm_sparse.ops.record import MAX_INPUTS
from tflm_sparse.ops.stored import Stored
from tflm_sparse.run.host.library import CCall, library

_GUARD_BYTES = 32


class Call(NamedTuple):
    """tfs_call, with offsets into the trial's memory."""

    inputs: tuple[int, ...]
    output: int
    scratch: int
    scratch_bytes: int
    first: int
    rows: int
    done: int


class Trial:
    """Each call has copies of just the lines that it touches.

    `bands` are (first row, rows), by default all in one. Operands lie `offset` elements past a
    16-byte boundary. With `in_place`, the output takes the place of an input if it may.
    """

    def __init__(
        self,
        record: Stored,
        inputs: Sequence[bytes],
        bands: Sequence[tuple[int, int]] = (),
        offset: int = 0,
        in_place: bool = False,
        float_product: bool = False,
    ) -> None:
        self.record, self.float_product, self.memory = record, float_product, bytearray()
        self._noise, shape = np.random.default_rng(0), record.shape
        carried = shape.carried_bytes if bands and bands[0][1] < shape.rows else 0
        self._scratch = self._place(self._noise.bytes(carried), 0), carried
        shared = shape.inputs.index(shape.output) if in_place and shape.in_place else None
        self.calls: list[Call] = []
        for first, rows in bands or [(0, shape.rows)]:
            places = [
                self._place(data[slice(*access.span(first, rows))], offset * access.alignment)
                for data, access in zip(inputs, shape.inputs, strict=True)
            ]
            start, end = shape.output.span(first, rows)
            if shared is None:
                output = self._place(
                    self._noise.bytes(end - start), offset * shape.output.alignment
                )
            else:
                output = places[shared]
            padded = (*places, *[0] * (MAX_INPUTS - len(places)))
            done = sum(call.rows for call in self.calls)
            self.calls.append(Call(padded, output, *self._scratch, first, rows, done))

    def _place(self, data: bytes, offset: int) -> int:
        start = round_up(len(self.memory), 16) + _GUARD_BYTES + offset
        self.memory += self._noise.bytes(start - len(self.memory)) + data
        self.memory += self._noise.bytes(_GUARD_BYTES)
        return start

    def output(self, after: bytes) -> bytes:
        """From the memory after the calls. Raises CheckFailed if they wrote anything else."""
        access = self.record.shape.output
        output, expected = bytearray(access.size), bytearray(self.memory)
        written = [(self._scratch[0], sum(self._scratch))]
        for call in self.calls:
            start, end = access.span(call.first, call.rows)
            written.append((call.output, call.output + end - start))
            output[start:end] = after[slice(*written[-1])]
        for start, end in written:
            expected[start:end] = after[start:end]
        if expected != after:
            raise CheckFailed(f"{self.record.NAME} wrote beside its output")
        return bytes(output)

    def on_host(self) -> bytes:
        """The output of the kernels that were built for this machine."""
        name, data = f"tfs_{self.record.NAME.lower()}", self.record.to_bytes()
        check, run = library()[f"{name}_check"], library()[f"{name}_run"]
        check.restype, run.restype = ctypes.c_char_p, None
        record = ctypes.create_string_buffer(data)
        if fault := check(record, ctypes.c_size_t(len(data))):
            raise CheckFailed(fault.decode())
        memory = np.array(self.memory)
        for inputs, output, scratch, *numbers in self.calls:
            *sources, target, room = (memory.ctypes.data + at for at in (*inputs, output, scratch))
            run(
                record,
                ctypes.byref(CCall(tuple(sources), target, room, *numbers, self.float_product)),
            )
        return self.output(memory.tobytes())
