"""Reads any of a model's tensors while LiteRT runs it."""

from collections.abc import Iterable

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Subgraph, Tensor, read, write
from tflm_sparse.pruning.operators import ancestors
from tflm_sparse.pruning.progress import quietly
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.host import RunFailed, child
from tflm_sparse.run.host.steps import time_limit
from tflm_sparse.run.parity.inputs import has_state


def prove_runs(model: Model, sample: list[Array]) -> None:
    """Tries the model in a child process, since one that crashes a probe would end this one."""
    try:
        child.call(_run_once, write(model), sample, seconds=time_limit(model, 1))
    except RunFailed as error:
        raise SparseError(
            f"LiteRT cannot run this model ({error}), so it cannot be given samples. "
            "`prune --magnitude` needs none."
        ) from error


def _run_once(data: bytes, sample: list[Array]) -> None:
    model = read(data)
    Probe(model, model.outputs)(*sample)


class Probe:
    """Runs only the operators that lead to `tensors`, unless the model keeps state."""

    def __init__(self, model: Model, tensors: Iterable[Tensor]) -> None:
        main, *others = model.subgraphs
        self._inputs = main.inputs
        self._outputs = [t for t in dict.fromkeys(tensors) if t not in main.inputs]
        if not self._outputs:
            return
        operators = main.operators if has_state(model) else ancestors(main, self._outputs)
        part = Model([Subgraph(main.inputs, self._outputs, operators), *others])
        with quietly():
            from ai_edge_litert.interpreter import Interpreter

            self._litert = Interpreter(model_content=write(part))
            self._litert.allocate_tensors()
        self._sources = [details["index"] for details in self._litert.get_input_details()]
        self._results = [details["index"] for details in self._litert.get_output_details()]

    def __call__(self, *inputs: Array) -> dict[Tensor, Array]:
        """The stored values of the inputs and of the tensors asked for."""
        found = dict(zip(self._inputs, inputs, strict=True))
        if self._outputs:
            for index, values in zip(self._sources, inputs, strict=True):
                self._litert.set_tensor(index, values)
            self._litert.invoke()
            for tensor, index in zip(self._outputs, self._results, strict=True):
                found[tensor] = self._litert.get_tensor(index)
        return found
