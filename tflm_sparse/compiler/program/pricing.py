"""The cycles and the switches of a program that has been written, from its commands."""

from collections import Counter
from functools import cached_property
from itertools import groupby

from tflm_sparse.compiler.opened import Opened
from tflm_sparse.compiler.program.kernels import StepKernel, chain_prices
from tflm_sparse.ops import copies
from tflm_sparse.ops.tables import Table
from tflm_sparse.packed.calls import Call, calls
from tflm_sparse.packed.program import Operand, Verb
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.targets.cores import Target


class Priced:
    def __init__(self, opened: Opened, target: Target) -> None:
        self._opened, self._target = opened, target

    def features(self) -> frozenset[str]:
        program = self._opened.program
        names = {"LONE_LAYERS" if self._opened.is_lone_layer else "PROGRAMS"}
        if any(command.verb is not Verb.WHOLE for command in program.commands):
            names.add("BANDS")
        if any(command.verb is Verb.KEEP for command in program.commands):
            names |= {"ROLLS", *copies.contiguous(1).features}
        for number, step in enumerate(program.steps):
            kernel = self._kernel(number)
            for rows in {call.rows for call in self._calls[number]}:
                names |= kernel.features(rows, step.scratch_bytes)
        return frozenset(names)

    def cycles(self) -> list[int]:
        """The cycles of each step, without TFLM's work around the operator."""
        result, (turn, roll, byte) = [], chain_prices(self._target)
        bands = (call.step for call in self._in_order if call.is_band)
        turns = Counter(step for step, _ in groupby(bands))
        for number, step in enumerate(self._opened.program.steps):
            record = self._opened.records[number]
            if isinstance(record, LayerRecord) and number in self._opened.outline.layers:
                record.know(self._opened.outline.layers[number])
            distance = abs(self._address(step.output) - self._address(step.inputs[0]))
            sizes = Counter(call.rows for call in self._calls[number])
            moved = [call.move.bytes for call in self._calls[number] if call.move]
            together = round(
                turn * turns[number] + roll * sum(map(bool, moved)) + byte * sum(moved)
            )
            result.append(
                self._kernel(number).total(sizes, step.scratch_bytes, distance) + together
            )
        return result

    @cached_property
    def _in_order(self) -> list[Call]:
        return list(calls(self._opened.program, [record.shape for record in self._opened.records]))

    @cached_property
    def _calls(self) -> list[list[Call]]:
        by_step: list[list[Call]] = [[] for _ in self._opened.records]
        for call in self._in_order:
            by_step[call.step].append(call)
        return by_step

    def _kernel(self, step: int) -> StepKernel:
        table = self._opened.table(step)
        if not isinstance(table, Table | None):
            raise self._opened.damaged("a step's table is none")
        return StepKernel(self._opened.records[step], table, self._target)

    def _address(self, operand: Operand) -> int:
        """The operand's address in the arena, or else one that is far from every other space."""
        tensors = self._opened.spaces[operand.space - 1 : operand.space]
        start = tensors[0].arena_offset if tensors else None
        return operand.offset + ((operand.space + 1) << 32 if start is None else start)
