"""What the back ends report, and what two of them share: rebuilding weights before their use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from tflm_sparse.compiler.memory.plan import MemoryPlan
from tflm_sparse.compiler.plan import Plan
from tflm_sparse.compiler.program.fitting import Peak, peak_of
from tflm_sparse.compiler.schedule.chains import Chains
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor
from tflm_sparse.ops import layers


@dataclass(frozen=True)
class Stored:
    """How one layer's weights ended up in the file."""

    site: layers.Site
    format: str
    dense_bytes: int
    bytes: int
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    stored: list[Stored]
    plan: Plan | None = None
    """The choice of formats. Only `--runtime kernels` sets this field and those after it."""
    chains: Chains | None = None
    memory: MemoryPlan | None = None
    """`chains` has the ways in which the programs could run, and `memory` the one chosen."""
    declined: Mapping[Operator, str] = field(default_factory=dict)
    """Why each operator that is no layer stays builtin, if it has to."""
    starved: Mapping[int, int] = field(default_factory=dict)
    """The scratch that layers got, by their index, where a limit on the arena left too little."""

    @property
    def peak(self) -> Peak | None:
        return peak_of(self.chains, self.memory) if self.chains and self.memory else None


class Backend(Protocol):
    def rewrite(self, model: Model, dense: Model, settings: Settings) -> Outcome:
        """Converts the model in place. `dense` is what it was before any pass shrank it."""


def unchanged(model: Model, reason: str = "") -> list[Stored]:
    """Each layer as it stands. Weights that several share count for the first."""
    results, counted = [], set()
    for site in layers.find(model):
        weights, size = site.operator.input(1), 0
        if weights and weights.is_constant and weights.data not in counted:
            counted.add(weights.data)
            size = weights.nbytes
        results.append(Stored(site, "dense", size, size, site.reason or reason))
    return results


@dataclass(eq=False)
class Weights:
    """One constant in the file, and the layers that use it."""

    tensor: Tensor
    sites: list[layers.Site] = field(default_factory=list)
    uses: dict[Operator, tuple[Subgraph, int]] = field(default_factory=dict)
    """The operators that read it, each with its subgraph and its input's position."""

    def rebuild(self, make: Callable[[Tensor, Tensor], Operator]) -> Callable[[], None]:
        """Puts `make(constant, rebuilt)` before each use, and returns what undoes that."""
        added = []
        for user, (subgraph, slot) in self.uses.items():
            constant = user.inputs[slot]
            assert constant is not None
            rebuilt = user.inputs[slot] = replace(constant, data=None)
            added.append((user, constant, operator := make(constant, rebuilt)))
            subgraph.operators.insert(subgraph.operators.index(user), operator)

        def undo() -> None:
            for user, constant, operator in added:
                subgraph, slot = self.uses[user]
                subgraph.operators.remove(operator)
                user.inputs[slot] = constant

        return undo

    def stored(self, format: str, size: int, reason: str = "") -> list[Stored]:
        """A result for each layer. The bytes go to the first, since the file has them once."""
        first, *others = self.sites
        note = reason or f"shares the weights of op {first.op_index}"
        shared = [Stored(site, format, 0, 0, note) for site in others]
        return [Stored(first, format, self.tensor.nbytes, size, reason), *shared]

    def left_dense(self, reason: str) -> list[Stored]:
        return self.stored("dense", self.tensor.nbytes, reason)


def survey(model: Model, types: set[int]) -> tuple[list[Weights], list[Stored]]:
    """The weights of these types that can be rebuilt, and the layers that have none such."""
    producers = [subgraph.producers() for subgraph in model.subgraphs]
    found: dict[object, Weights] = {}
    declined = []
    for site in layers.find(model):
        user, slot = site.operator, 1
        maker = producers[site.subgraph].get(user.inputs[1]) if user.inputs[1] else None
        if maker and maker.code == Op.DEQUANTIZE:
            user, slot = maker, 0
        tensor = user.input(slot)
        if tensor is None or not tensor.is_constant:
            declined.append(Stored(site, "dense", 0, 0, site.reason))
            continue
        weights = found.setdefault((tensor.data, tensor.shape, tensor.type), Weights(tensor))
        weights.sites.append(site)
        weights.uses[user] = model.subgraphs[site.subgraph], slot

    reads = model.reads()
    usable = []
    for weights in found.values():
        scales = [t.quantization for op, (_, slot) in weights.uses.items() if (t := op.input(slot))]
        if weights.tensor.type not in types or not weights.tensor.size:
            declined += weights.left_dense(f"{weights.tensor.type_name} weights")
        elif any(s and (s.zero_point.any() or s.details) for s in scales):
            declined += weights.left_dense("weights not quantised symmetrically")
        elif reads[weights.tensor.data] > len(weights.uses):
            declined += weights.left_dense("weights shared with another operator")
        else:
            usable.append(weights)
    return usable, declined


def in_running_order(results: list[Stored]) -> list[Stored]:
    return sorted(results, key=lambda stored: (stored.site.subgraph, stored.site.op_index))
