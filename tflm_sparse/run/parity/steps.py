"""A program's steps one by one, each beside the builtin operators that it stands for.

An error in one step may not show at the end of a model, where a saturated softmax hides it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tflm_sparse.compiler.opened import Opened, packed_operator
from tflm_sparse.model import Model, Operator, Subgraph, Tensor, TensorType
from tflm_sparse.ops.layers import Layer
from tflm_sparse.packed.program import MAX_SPACE_BYTES, one_step
from tflm_sparse.packed.tensor import has_whole_multipliers
from tflm_sparse.run.host import Arrays
from tflm_sparse.run.parity import inputs

_STEPS = 4


@dataclass(frozen=True, eq=False)
class Single:
    operator: Operator
    """The operator that the step is reported as."""
    builtin: Model
    ours: Model
    opened: Opened
    """The one operator of `ours`."""
    layer: Layer | None

    @property
    def has_whole_multipliers(self) -> bool:
        program = self.opened.program
        record = program.item(program.steps[0].record)
        return self.layer is None or has_whole_multipliers(record, self.layer)

    def inputs(self) -> list[Arrays]:
        if self.layer:
            return [[x.reshape(self.ours.inputs[0].shape)] for x in inputs.for_layer(self.layer)]
        return inputs.for_model(self.ours, _STEPS)


def single_steps(opened: Opened) -> Iterator[Single]:
    """Yields each step from whole tensors to a whole tensor, as one call. The others only copy."""
    program, outline = opened.program, opened.outline
    makers = {tensor: operator for operator in outline.operators for tensor in operator.outputs}
    for number, (step, role) in enumerate(zip(program.steps, outline.roles, strict=True)):
        if not role.values or any(tensor.is_variable for tensor in role.values):
            continue
        *sources, result = role.values
        shape = opened.records[number].shape
        if [tensor.nbytes for tensor in role.values] != [
            a.size for a in (*shape.inputs, shape.output)
        ]:
            raise opened.damaged(f"the step of op {role.operator.index} does not fit its tensors")
        if step.scratch_bytes > MAX_SPACE_BYTES:
            raise opened.damaged(f"the step of op {role.operator.index} asks for too much scratch")
        table = None if step.table is None else program.item(step.table)
        code = one_step(program.item(step.record), table, shape, step.scratch_bytes, program.target)
        scratch = Tensor((max(step.scratch_bytes, 4),), TensorType.UINT8)
        ours = packed_operator(code.to_bytes(), sources, [result, scratch])
        models = (
            _alone(operators, sources, result)
            for operators in (_between(makers, sources, result), [ours])
        )
        builtin, alone = models
        found = Opened(alone.operators[0], code.to_bytes())
        yield Single(role.operator, builtin, alone, found, outline.layers.get(number))


def _between(
    makers: dict[Tensor, Operator], sources: Sequence[Tensor], result: Tensor
) -> list[Operator]:
    """The operators that make `result` from `sources`, in an order in which they can run."""
    operators: dict[Operator, None] = {}

    def visit(tensor: Tensor | None) -> None:
        maker = makers.get(tensor) if tensor and tensor not in sources else None
        if maker and maker not in operators:
            for source in maker.inputs:
                visit(source)
            operators[maker] = None

    visit(result)
    return list(operators)


def _alone(operators: Sequence[Operator], sources: Sequence[Tensor], result: Tensor) -> Model:
    """A model with tensors of its own, which no plan places."""
    own = {t: replace(t, arena_offset=None) for operator in operators for t in operator.tensors}
    copies = [
        replace(op, inputs=[t and own[t] for t in op.inputs], outputs=[own[t] for t in op.outputs])
        for op in operators
    ]
    fed = [
        own[tensor] for tensor in dict.fromkeys(sources) if tensor.data is None and tensor in own
    ]
    return Model([Subgraph(fed, [own.get(result, result)], copies)])
