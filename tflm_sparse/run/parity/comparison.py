"""The order of the checks: the rewritten graph, each operator, then the whole model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tflm_sparse.base.errors import CheckFailed, DamagedOperator, SparseError
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.program import state
from tflm_sparse.model import Model, Op, Operator
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Layer, Site
from tflm_sparse.run import host
from tflm_sparse.run.host import Arrays, RunFailed, library, litert, plain
from tflm_sparse.run.parity import inputs, outputs, structure
from tflm_sparse.run.parity.steps import single_steps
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
    """How many rewritten layers were run by themselves."""
    spans: int = 0
    """How many layers lost dead channels, and were proved to compute the rest as before."""
    inputs: int = 0
    """How many inferences of the whole model were compared."""
    float_error: float = 0.0
    """The largest float error, as a share of the output's magnitude. 0 means bit-exact."""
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
        elif library.is_built():
            self.run, self.checker = plain.run, "the C kernels against the NumPy reference"
        else:
            self.checker = "a comparison of the graphs and the weights"
            self.not_run = "the package was installed without a C compiler"

    def check_operators(self) -> None:
        """Checks the graph against the dense one, and then each rewritten operator against that."""
        seen = self._seen_through()
        dense, rewritten = self.dense, load.made_plain(seen)
        if any(operator.code == Op.VAR_HANDLE for operator in dense.operators):
            dense, rewritten = state.renamed(dense), state.renamed(rewritten)
        sites, own = layers.find(dense), layers.find(rewritten)
        found = {site.operator: site.layer for site in (*sites, *own)}
        if len(sites) != len(own):
            raise CheckFailed("the inputs, outputs or numbers of layers differ")
        if _outline(dense) == _outline(rewritten):
            self._check_contents(dense, rewritten, found)
        elif difference := passes.Proof(dense).difference(rewritten):
            self._locate(difference.operator, difference.subgraph)
            raise CheckFailed(difference.cause)
        pairs = zip(sites, own, strict=True)
        self.spans = sum(
            a.operator.outputs[0].shape != b.operator.outputs[0].shape for a, b in pairs
        )
        if not seen.opened:
            self._check_rebuilt_weights(rewritten, own)
        places = {op: n for n, graph in enumerate(seen.stored.subgraphs) for op in graph.operators}
        for each in seen.opened:
            for single in single_steps(each):
                self._locate(single.operator, places[each.operator])
                if not single.has_whole_multipliers:
                    raise CheckFailed("the low bits of a multiplier differ")
                self._check_part(single.builtin, single.ours, single.inputs, bool(single.layer))

    def check_whole_model(self, samples: Samples | None) -> None:
        self.place = Mismatch("")
        if self.run is not None:
            try:
                self._check_steps(inputs.for_model(self.dense))
            except plain.Unknown as error:
                self.not_run = str(error)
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

    def _seen_through(self) -> load.Seen:
        try:
            return load.seen_through(self.candidate)
        except DamagedOperator as error:
            self.place = Mismatch("", error.op_index, error.name)
            raise CheckFailed(str(error.cause)) from None
        except SparseError as error:
            raise CheckFailed(str(error)) from None

    def _check_rebuilt_weights(self, rewritten: Model, sites: list[Site]) -> None:
        """Runs each builtin layer whose weights another runtime's operators expand."""
        producers = self.candidate.producers()
        stored = [
            operator for operator in self.candidate.operators if operator.code in layers.KINDS
        ]
        for site, operator in zip(sites, stored, strict=True):
            if any(map(load.runtime_of, (*structure.feeders(operator, producers), operator))):
                self._locate(site.operator, site.subgraph)
                makers = rewritten.subgraphs[site.subgraph].producers()
                builtin = structure.isolate(site.operator, makers)
                made = partial(_inputs, site.layer, builtin)
                self._check_part(builtin, structure.isolate(operator, producers), made, True)

    def _check_contents(
        self, dense: Model, other: Model, found: dict[Operator, Layer | None]
    ) -> None:
        for number, graphs in enumerate(zip(dense.subgraphs, other.subgraphs, strict=True)):
            for wanted, got in zip(*(graph.operators for graph in graphs), strict=True):
                self._locate(wanted, number)
                if (layer := found.get(wanted)) and (own := found.get(got)):
                    difference = structure.layer_difference(layer, own)
                else:
                    difference = structure.operator_difference(wanted, got)
                if difference:
                    raise CheckFailed(difference)

    def _check_part(
        self, dense: Model, candidate: Model, steps: Callable[[], list[Arrays]], is_layer: bool
    ) -> None:
        if self.run is None:
            return
        try:
            self._run_both(dense, candidate, steps())
        except plain.Unknown:
            return
        except SparseError as error:
            raise SparseError(f"Cannot check {replace(self.place, cause=str(error))}") from None
        self.layers += is_layer

    def _check_steps(self, steps: Sequence[Arrays]) -> None:
        self._run_both(self.dense, self.candidate, steps)
        self.inputs += len(steps)

    def _run_both(self, dense: Model, candidate: Model, steps: Sequence[Arrays]) -> None:
        assert self.run is not None
        self._judge(self.run(dense, steps), partial(self.run, candidate, steps))

    def _judge(self, expected: list[Arrays], run: Callable[[], list[Arrays]]) -> None:
        try:
            found = run()
        except plain.Unknown:
            raise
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


def _inputs(layer: Layer | None, model: Model) -> list[Arrays]:
    if layer is None:
        return inputs.for_model(model)
    return [[x.reshape(model.inputs[0].shape)] for x in inputs.for_layer(layer)]
