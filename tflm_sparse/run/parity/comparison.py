"""The order of the checks: dead-channel spans, each operator, then the whole model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.compiler import load, passes
from tflm_sparse.model import Model, Operator, Tensor
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Layer, reference
from tflm_sparse.run import host
from tflm_sparse.run.host import Arrays, RunFailed, child, litert
from tflm_sparse.run.parity import inputs, outputs, structure
from tflm_sparse.run.samples import Samples

Run = Callable[[Model, Sequence[Arrays]], list[Arrays]]

_SAMPLES_A_RUN = 32


@dataclass(frozen=True)
class Mismatch:
    """The first difference. `op_index` counts in the dense file; None means the whole model."""

    cause: str
    op_index: int | None = None
    operator: str | None = None
    subgraph: int = 0

    def __str__(self) -> str:
        if self.op_index is None:
            return f"the whole model: {self.cause}"
        subgraph = f" of subgraph {self.subgraph}" if self.subgraph else ""
        return f"op {self.op_index} ({self.operator}){subgraph}: {self.cause}"


@dataclass(frozen=True)
class Parity:
    checker: str
    """What ran the models."""
    layers: int = 0
    """Rewritten layers that were run by themselves."""
    spans: int = 0
    """Stretches of the graph that were run because they lost dead channels."""
    inputs: int = 0
    """Inferences of the whole model."""
    float_error: float = 0.0
    """The largest, as a share of the output's magnitude. 0 means bit-exact."""
    not_run: str | None = None
    """Why the whole model could not be run."""
    mismatch: Mismatch | None = None


def compare(
    dense: Model, candidate: Model, samples: Samples | None = None, runtime: str | None = None
) -> Parity:
    """Checks `candidate`, as read from its file, against a model from `load.open_model`."""
    state = _Comparison(dense, candidate, runtime or load.converted_for(candidate))
    mismatch = None
    try:
        state.check_operators()
        state.check_whole_model(samples)
    except CheckFailed as failure:
        mismatch = replace(state.place, cause=str(failure))
    counts = state.layers, state.spans, state.inputs
    return Parity(state.checker, *counts, state.float_error, state.not_run, mismatch)


class _Comparison:
    """What has been checked so far. A difference raises CheckFailed, and `place` says where."""

    def __init__(self, dense: Model, candidate: Model, runtime: str | None) -> None:
        self.dense, self.candidate = dense, candidate
        self.place = Mismatch("")
        self.layers = self.spans = self.inputs = 0
        self.float_error = 0.0
        self.not_run: str | None = None
        self.run: Run | None = None
        if runtime == "litert":
            self.run, self.checker = litert.run, f"LiteRT {litert.version()} with no delegate"
        elif host.available():
            host.prove_port()
            self.run, self.checker = host.run, f"TFLM {host.version()} on the host"
        else:
            self.checker = "the C kernels against the NumPy reference"
            self.not_run = "TFLM has no wheel for this machine"

    def check_operators(self) -> None:
        dense, plain = self.dense, self.candidate.copy()
        passes.normalise(plain)
        if _outline(dense) != _outline(plain):
            raise CheckFailed("the inputs, outputs or numbers of operators differ")
        if _output_shapes(dense) != _output_shapes(plain):
            dense = self._without_dead_channels()
        found = {site.operator: site.layer for m in (dense, plain) for site in layers.find(m)}
        graphs = zip(dense.subgraphs, plain.subgraphs, self.candidate.subgraphs, strict=True)
        for number, (dense_graph, plain_graph, graph) in enumerate(graphs):
            stored = {operator.index: operator for operator in graph.operators}
            producers = dense_graph.producers() | graph.producers()
            for wanted, got in zip(dense_graph.operators, plain_graph.operators, strict=True):
                self.place = Mismatch("", wanted.index, wanted.name, number)
                layer, as_stored = found.get(wanted), stored[got.index]
                _check_contents(wanted, layer, got, found.get(got))
                if wanted in found and _is_rewritten(as_stored, producers):
                    pair = (structure.isolate(op, producers) for op in (wanted, as_stored))
                    self._check_layer(layer, *pair)

    def check_whole_model(self, samples: Samples | None) -> None:
        self.place = Mismatch("")
        if self.run is not None:
            try:
                self._check_steps(inputs.for_model(self.dense))
            except SparseError as error:
                self.not_run = f"the dense model does not run ({error})"
        if samples is None:
            return
        if self.not_run:
            raise SparseError(f"The samples cannot be used: {self.not_run}. Leave out --data.")
        for start in range(0, len(samples), _SAMPLES_A_RUN):
            chosen = range(len(samples))[start : start + _SAMPLES_A_RUN]
            noise = inputs.for_model(self.dense, len(chosen))
            self._check_steps([[samples[i], *x[1:]] for i, x in zip(chosen, noise, strict=True)])

    def _without_dead_channels(self) -> Model:
        """The dense model as `convert` shrinks it, with each affected span checked."""
        shrunk = self.dense.copy()
        for span in passes.remove_dead_channels(shrunk):
            if self.run is None:
                raise SparseError(
                    "Dead channels were removed from this model, and checking that needs the "
                    "tflite-micro wheel. Verify it on x86-64 Linux."
                )
            self.place = Mismatch("", span.op_indices[0], "dead channels removed")
            self._run_both(span.before, span.after, inputs.for_model(span.before))
            self.spans += 1
        return shrunk

    def _check_layer(self, layer: Layer | None, dense: Model, candidate: Model) -> None:
        try:
            if layer:
                steps = [[x.reshape(dense.inputs[0].shape)] for x in inputs.for_layer(layer)]
            else:
                steps = inputs.for_model(dense)
            if self.run is not None:
                self._run_both(dense, candidate, steps)
            elif layer and (blob := load.packed_blob(candidate.operators[-1])):
                expected = [[reference.run(layer, x)] for (x,) in steps]
                self._judge(expected, partial(child.call, _run_kernels, blob, steps))
            else:
                return
        except SparseError as error:
            raise SparseError(f"Cannot check {replace(self.place, cause=str(error))}") from None
        self.layers += 1

    def _check_steps(self, steps: Sequence[Arrays]) -> None:
        self._run_both(self.dense, self.candidate, steps)
        self.inputs += len(steps)

    def _run_both(self, dense: Model, candidate: Model, steps: Sequence[Arrays]) -> None:
        assert self.run is not None
        self._judge(self.run(dense, steps), partial(self.run, candidate, steps))

    def _judge(self, expected: list[Arrays], run: Callable[[], list[Arrays]]) -> None:
        try:
            found = run()
        except RunFailed as error:
            raise CheckFailed(f"it does not run once converted ({error})") from None
        self.float_error = max(self.float_error, outputs.largest_error(expected, found))


def _outline(model: Model) -> object:
    ends = [[(t.shape, t.type) for t in tensors] for tensors in (model.inputs, model.outputs)]
    return ends, [len(subgraph.operators) for subgraph in model.subgraphs]


def _output_shapes(model: Model) -> object:
    return [tensor.shape for operator in model.operators for tensor in operator.outputs]


def _is_rewritten(operator: Operator, producers: dict[Tensor, Operator]) -> bool:
    """Whether a layer, as the file has it, is ours or has weights that are stored sparsely."""
    return any(map(load.runtime_of, (*structure.feeders(operator, producers), operator)))


def _check_contents(dense: Operator, layer: Layer | None, got: Operator, own: Layer | None) -> None:
    if layer and load.is_packed(got):
        try:
            own = load.unpacked(got)
        except SparseError as error:
            raise CheckFailed(str(error)) from None
    if layer and own:
        difference = structure.layer_difference(layer, own)
    else:
        difference = structure.operator_difference(dense, got)
    if difference:
        raise CheckFailed(difference)


def _run_kernels(blob: bytes, steps: Sequence[Arrays]) -> list[Arrays]:
    return [[host.run_packed(blob, x)] for (x,) in steps]
