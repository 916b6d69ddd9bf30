"""Pruning with unlabelled samples: measure each layer's sensitivity, then refit layer by layer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.ops.layers import Layer, find
from tflm_sparse.pruning import operators, real
from tflm_sparse.pruning.accuracy import LogitError
from tflm_sparse.pruning.allocation import free, marginal
from tflm_sparse.pruning.gradients import Backward
from tflm_sparse.pruning.moments import Moments, Observations, Pixels, is_wide
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.probe import Probe
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Cut, Prices, Recipe
from tflm_sparse.pruning.scope import Part
from tflm_sparse.pruning.solver import Problem
from tflm_sparse.pruning.views import Views

_SURVEY_MACS, _FEWEST_VIEWS, _MOST_VIEWS = 1.5e11, 768, 2048
"""The survey of the dense model takes as many views as these multiplies pay for, within bounds."""
_TRIAL_SHARE, _REFIT_MULTIPLE = 0.2, 5
"""The views for one layer's trial, and the most for its refit, as multiples of the survey's."""
_OBSERVATIONS_A_COLUMN = 300
_WIDEST = 16_384
"""A layer takes memory as the square of its rows and of its columns, and time as the cube."""
_MOST_KEPT_VALUES = 1 << 25
"""The most input values that are kept whole for a wide layer."""
_CLEAR_ERROR = 0.08
"""A relative squared error in the logits that stands well above the noise of quantisation."""
_DEPTH_PENALTY = 4
"""Later layers repair the errors of earlier ones, so a deep layer's error counts for more."""


class Calibration:
    """The `Method` whose harm is error in the logits. It surveys the dense model once."""

    def __init__(
        self, model: Model, parts: Sequence[Part], pattern: Pattern, views: Views, track: Track
    ) -> None:
        self.model, self._pattern, self.views, self.track = model, pattern, views, track
        self._trials: dict[Part, tuple[float, Array]] = {}
        self._parts = [part for part in parts if part.is_editable]
        for part in self._parts:
            if max(part.layer.rows, 0 if is_wide(part.layer) else part.layer.columns) > _WIDEST:
                raise SparseError(
                    f"Op {part.site.op_index} has over {_WIDEST:,} inputs or outputs, which is too "
                    "many to refit. Prune the model with --magnitude."
                )
        macs = sum(part.layer.macs for part in parts)
        self._effort = int(np.clip(_SURVEY_MACS / macs, _FEWEST_VIEWS, _MOST_VIEWS))
        self._inputs = {part: _record(part.layer) for part in self._parts}
        self._gradients = self._survey()

    def prices(self) -> Prices:
        """Each layer's predicted cost, scaled to what pruning it alone does to the logits."""
        parts = free(self._parts)
        if unmeasured := [part for part in parts if part not in self._trials]:
            for part in self.track(unmeasured, "Measuring sensitivity"):
                self._trial(part)
        return {
            part.operator: marginal(part, self._pattern, scale * costs)
            for part in parts
            for scale, costs in [self._trial(part)]
        }

    def rounding_harm(self, part: Part) -> float:
        problem = self._problem(part, self._inputs[part])
        return problem.rounding_cost() * self._trial(part, problem)[0]

    def input_harm(self, part: Part, period: int) -> tuple[Array, Array]:
        problem = self._problem(part, self._inputs[part])
        covariance, importance = problem.input_cost(period)
        return covariance, self._trial(part, problem)[0] * importance

    def prune(self, recipe: Recipe) -> Model:
        """The model with each layer refitted to give its dense outputs from its pruned inputs."""
        fitted: dict[Operator, Layer] = {}
        cuts = recipe.cuts
        for part in self.track(self._parts, "Refitting layers"):
            if fitted or part.operator in cuts:
                moments = self._observe(part, real.with_layers(self.model, fitted))
                cut = cuts.get(part.operator, Cut())
                fitted[part.operator] = self._problem(part, moments).solve(self._pattern, cut)
        return real.with_layers(self.model, fitted)

    def rounded_like(self, pruned: Model, tuned: Model) -> Model:
        """`tuned`, fitted to itself with four bits wherever `pruned` has them."""
        own, parts, four_bits = {part.operator: part for part in self._parts}, [], set()
        for dense, was, now in zip(*map(find, (self.model, pruned, tuned)), strict=True):
            if dense.operator in own and was.layer and now.layer:
                parts.append(replace(own[dense.operator], site=now, layer=now.layer))
                four_bits |= {now.operator} if real.bits(was.layer) == 4 else set()
        if not four_bits:
            return tuned
        again = Calibration(tuned, parts, self._pattern, self.views, self.track)
        return again.prune(Recipe(four_bits=frozenset(four_bits)))

    def mean_inputs(self) -> dict[Operator, Array]:
        """What each weight is multiplied by, on average."""
        return {
            part.operator: mean.repeat(part.layer.rows // len(mean), axis=0).astype(np.float32)
            for part, moments in self._inputs.items()
            for mean in moments.result()[:1]
        }

    @cached_property
    def _error(self) -> LogitError:
        numbers = self.views.first(int(self._effort * _TRIAL_SHARE))
        return LogitError(self.model, [self.views[number] for number in numbers])

    def _trial(self, part: Part, problem: Problem | None = None) -> tuple[float, Array]:
        """The harm of a unit of the layer's cost, and its cost at each sparsity of the grid."""
        if part not in self._trials:
            problem = problem or self._problem(part, self._inputs[part])
            costs, errors = [], list[float]()
            for cost in problem.sweep(self._pattern, self._pattern.grid):
                costs.append(cost)
                if not errors or errors[-1] < _CLEAR_ERROR:
                    trial = real.with_layers(self.model, {part.operator: problem.layer()})
                    errors.append(self._error(trial))
            depth = self._parts.index(part) / len(self._parts)
            self._trials[part] = _slope(costs, errors) * _DEPTH_PENALTY**depth, np.array(costs)
        return self._trials[part]

    def _problem(self, part: Part, moments: Moments | Observations) -> Problem:
        return Problem(part.layer, moments, self._gradients[part], len(self.views.order))

    def _survey(self) -> dict[Part, Array]:
        """Gathers each layer's inputs, and returns the covariances of its gradients."""
        rng = np.random.default_rng(self.views.seed)
        backward, numbers = Backward(self.model, rng), self.views.first(self._effort)
        probe = Probe(self.model, [*backward.tensors, *(part.source for part in self._parts)])
        gradients = {part: Moments() for part in self._parts}
        inner = {part.operator: part for part in self._parts}
        for number in self.track(numbers, "Surveying the model"):
            stored = probe(*self.views[number])
            pixels = {part: _pixels(part, len(numbers), rng) for part in self._parts}
            for part, moments in self._inputs.items():
                if _has_room(moments, part.layer):
                    moments.add(pixels[part].inputs(stored[part.source], part.source))
            for operator, gradient in backward(stored):
                if operator in inner and operator.outputs[0] not in backward.logits:
                    gradients[inner[operator]].add(pixels[inner[operator]].outputs(gradient))
        return {
            part: moments.result()[1] if moments.count else _identity(part.layer)
            for part, moments in gradients.items()
        }

    def _observe(self, part: Part, pruned: Model) -> Moments | Observations:
        """The layer's inputs in the pruned model, beside the outputs that it should give."""
        layer, source, skip = part.layer, part.source, _skip(self.model, part)
        wanted = _OBSERVATIONS_A_COLUMN * layer.columns // layer.geometry.pixels
        numbers = self.views.first(np.clip(wanted, self._effort, _REFIT_MULTIPLE * self._effort))
        probes = [Probe(model, [source, *skip]) for model in (self.model, pruned)]
        groups = layer.geometry.groups
        weights = real.weights(layer).reshape(groups, -1, layer.columns).swapaxes(1, 2)
        bias = real.bias(layer).reshape(groups, -1)
        rng, moments = np.random.default_rng(self.views.seed), _record(layer)
        for number in takewhile(lambda _: _has_room(moments, layer), numbers):
            view, pixels = self.views[number], _pixels(part, len(numbers), rng)
            was, now = (probe(*view) for probe in probes)
            inputs = pixels.inputs(was[source], source)
            targets = (inputs.swapaxes(0, 1) @ weights).swapaxes(0, 1) + bias
            for tensor in skip:
                targets += real.values(pixels.outputs(was[tensor]), tensor)
                targets -= real.values(pixels.outputs(now[tensor]), tensor)
            moments.add(pixels.inputs(now[source], source), targets)
        return moments


def _record(layer: Layer) -> Moments | Observations:
    return Observations() if is_wide(layer) else Moments()


def _has_room(record: Moments | Observations, layer: Layer) -> bool:
    return isinstance(record, Moments) or record.count * layer.columns < _MOST_KEPT_VALUES


def _pixels(part: Part, views: int, rng: np.random.Generator) -> Pixels:
    count = _OBSERVATIONS_A_COLUMN * max(part.layer.columns, part.layer.rows) // views
    return Pixels.draw(part.layer, max(count, 64), rng)


def _identity(layer: Layer) -> Array:
    groups = layer.geometry.groups
    return np.tile(np.eye(layer.rows // groups), (groups, 1, 1))


def _skip(model: Model, part: Part) -> list[Tensor]:
    """The residual that is added to the layer's output, if its error can be cancelled there."""
    graph, output = model.subgraphs[0], part.operator.outputs[0]
    readers = graph.readers()[output]
    if part.layer.activation or [reader.code for reader in readers] != [Op.ADD]:
        return []
    earlier = {
        t for op in graph.operators[: graph.operators.index(part.operator)] for t in op.outputs
    }
    return [t for t in operators.operands(readers[0]) if t in earlier and t.shape == output.shape]


def _slope(costs: Sequence[float], errors: Sequence[float]) -> float:
    """Measured error over predicted cost. With enough points, the first one marks the noise."""
    error, cost = errors[-1], costs[len(errors) - 1]
    if len(errors) > 2 and error > errors[0] and cost > costs[0]:
        error, cost = error - errors[0], cost - costs[0]
    return error / cost if cost else 0
