"""The order of the checks: the rewritten graph, each operator, then the whole model."""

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
    """Layers that lost dead channels, and were proved to compute the rest as before."""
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
        """A rewritten graph is first proved equal to the dense one, and then stands for it."""
        plain, stored = self._densified(), _layer_operators(self.candidate)
        dense, own = self.dense, _layer_operators(plain)
        if same_graph := _outline(dense) == _outline(plain):
            self._check_contents(plain)
        elif difference := passes.Proof(dense).difference(plain):
            self._locate(difference.operator, difference.subgraph)
            raise CheckFailed(difference.cause)
        producers = {
            tensor: operator
            for graph in (*dense.subgraphs, *self.candidate.subgraphs)
            for tensor, operator in graph.producers().items()
        }
        for site, got, as_stored in zip(layers.find(dense), own, stored, strict=True):
            self._locate(site.operator, site.subgraph)
            self.spans += site.operator.outputs[0].shape != got.outputs[0].shape
            if _is_rewritten(as_stored, producers):
                alone = structure.isolate(as_stored, producers)
                if same_graph and site.operator.tensors[0].shape == alone.inputs[0].shape:
                    builtin = structure.isolate(site.operator, producers)
                else:
                    builtin = load.densified(alone)
                self._check_layer(layers.find(builtin)[-1].layer, builtin, alone)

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
            fed = len(samples.tensors)
            self._check_steps([samples[i] + x[fed:] for i, x in zip(chosen, noise, strict=True)])

    def _locate(self, operator: Operator | None, subgraph: int) -> None:
        index, name = (operator.index, operator.name) if operator else (None, None)
        self.place = Mismatch("", index, name, subgraph)

    def _densified(self) -> Model:
        sites = layers.find(self.dense)
        if len(sites) != len(stored := _layer_operators(self.candidate)):
            raise CheckFailed("the inputs, outputs or numbers of layers differ")
        for site, operator in zip(sites, stored, strict=True):
            self._locate(site.operator, site.subgraph)
            try:
                if load.is_packed(operator):
                    load.unpacked(operator)
            except SparseError as error:
                raise CheckFailed(str(error)) from None
        self._locate(None, 0)
        return load.densified(self.candidate)

    def _check_contents(self, plain: Model) -> None:
        found = {site.operator: site.layer for m in (self.dense, plain) for site in layers.find(m)}
        for number, graphs in enumerate(zip(self.dense.subgraphs, plain.subgraphs, strict=True)):
            for wanted, got in zip(*(graph.operators for graph in graphs), strict=True):
                self._locate(wanted, number)
                if (layer := found.get(wanted)) and (own := found.get(got)):
                    difference = structure.layer_difference(layer, own)
                else:
                    difference = structure.operator_difference(wanted, got)
                if difference:
                    raise CheckFailed(difference)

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
    """The operators, and the shapes between them."""
    ends = [[(t.shape, t.type) for t in tensors] for tensors in (model.inputs, model.outputs)]
    return ends, [
        [(op.name, [tensor.shape for tensor in op.outputs]) for op in subgraph.operators]
        for subgraph in model.subgraphs
    ]


def _layer_operators(model: Model) -> list[Operator]:
    """No pass adds, drops or moves a layer, so these pair up across a model's forms."""
    return list(filter(load.is_layer, model.operators))


def _is_rewritten(operator: Operator, producers: dict[Tensor, Operator]) -> bool:
    """Whether a layer, as the file has it, is ours or has weights that are stored sparsely."""
    return any(map(load.runtime_of, (*structure.feeders(operator, producers), operator)))


def _run_kernels(blob: bytes, steps: Sequence[Arrays]) -> list[Arrays]:
    return [[host.run_packed(blob, x)] for (x,) in steps]
