"""`check`: do models keep to their budgets?"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.base.quantities import parse_count, parse_size
from tflm_sparse.budgets.baseline import Baseline, baseline_for, read_baselines
from tflm_sparse.budgets.budget import (
    FILE_NAME,
    Budget,
    BudgetFile,
    find_budgets,
    parse_points,
    read_budgets,
    require_timing,
)
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.footprint import Footprint, footprint
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.model import Model, Source, path_of, read_with_bytes
from tflm_sparse.run import host
from tflm_sparse.run.parity import Parity
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target
from tflm_sparse.workflows.check_accuracy import AccuracyCheck, accuracy_gate
from tflm_sparse.workflows.standalone import as_programs
from tflm_sparse.workflows.verify import verify

MOST_RESPONSIBLE = 5


@dataclass(frozen=True)
class Share:
    """One operator's part in a figure."""

    subgraph: int
    op_index: int
    type: str
    used: int
    change: int | None


@dataclass(frozen=True)
class Measure:
    used: int
    basis: Literal["measured", "estimated"]
    limit: int | None
    headroom: int | None
    """The limit less what is used, which is negative when over the limit."""
    change: int | None
    """The growth since the baseline."""
    responsible: tuple[Share, ...]
    """The operators that grew the most, and then the largest. It is empty unless over the limit."""

    @property
    def over(self) -> bool:
        return self.headroom is not None and self.headroom < 0


@dataclass(frozen=True)
class ModelCheck:
    name: str
    """The path from the budget file's folder, or else from the current one."""
    target: Target
    passed: bool
    standalone: bool
    """Whether the figures are those of the firmware of `export --standalone`."""
    flash: Measure
    """The flash of the model and our kernels."""
    image: Measure
    """The flash of the whole firmware, whose parts are in `footprint.image`."""
    arena: Measure
    cycles: Measure | None
    """The time in `target.unit`, or None for a target of unknown speed."""
    host_arena_bytes: int | None
    """The smallest arena that allocates in the 64-bit Python interpreter, as measured."""
    parity: Parity | None
    accuracy: AccuracyCheck | None
    notes: tuple[str, ...]
    footprint: Footprint


@dataclass(frozen=True)
class Check:
    passed: bool
    budget_file: Path | None
    models: tuple[ModelCheck, ...]


def check(
    model: Source | None = None,
    *,
    max_flash: str | int | None = None,
    max_image: str | int | None = None,
    max_arena: str | int | None = None,
    max_cycles: str | int | None = None,
    standalone: bool = False,
    target: str | None = None,
    dense: StrPath | None = None,
    reference: StrPath | None = None,
    eval: StrPath | None = None,
    pixels: str | None = None,
    max_drop: float | None = None,
    baseline: StrPath | None = None,
    config: StrPath | None = None,
) -> Check:
    """Holds `model`, or every model in the budget file, to its limits. Arguments override the file.

    A limit that is exceeded is a result. One that cannot be checked raises SparseError.
    """
    given = Budget(
        target=target,
        max_flash=None if max_flash is None else parse_size(max_flash),
        max_image=None if max_image is None else parse_size(max_image),
        standalone=standalone or None,
        max_arena=None if max_arena is None else parse_size(max_arena),
        max_cycles=None if max_cycles is None else parse_count(max_cycles),
        dense=None if dense is None else Path(dense),
        reference=None if reference is None else Path(reference),
        eval=None if eval is None else Path(eval),
        pixels=pixels,
        max_drop=None if max_drop is None else parse_points(max_drop),
    )
    file = find_budgets(Path.cwd()) if config is None else read_budgets(Path(config))
    baselines = None if baseline is None else read_baselines(baseline)
    budgets = [budget.overridden_by(given) for budget in _budgets(model, target, file)]
    checks = []
    for budget in budgets:
        source = budget.path or model
        assert source is not None
        name = _name(budget.path, file)
        try:
            checks.append(_check(source, name, budget, baselines, only_model=len(budgets) == 1))
        except SparseError as error:
            raise error if model is not None else SparseError(f"{name}: {error}") from None
    return Check(all(each.passed for each in checks), file.path if file else None, tuple(checks))


def _budgets(model: Source | None, target: str | None, file: BudgetFile | None) -> list[Budget]:
    """The file's entries for `model`, or all of them. A model's entry for `target` goes alone."""
    listed = list(file.models) if file else []
    tuned = {budget.path for budget in listed if target and budget.target == target}
    listed = [budget for budget in listed if budget.path not in tuned or budget.target == target]
    if model is None:
        if not listed:
            where = f"{file.path} lists no models" if file else f"there is no {FILE_NAME}"
            raise SparseError(
                f"Nothing to check: {where}. Name a model, or give each a [[models]] table there."
            )
        return listed
    defaults = file.defaults if file else Budget()
    if (path := path_of(model)) is None:
        return [defaults]
    own = [b for b in listed if b.path and os.path.realpath(b.path) == os.path.realpath(path)]
    return [budget.overridden_by(Budget(path)) for budget in own or [defaults]]


def _name(path: Path | None, file: BudgetFile | None) -> str:
    if path is None:
        return "model"
    whole, root = (Path(os.path.abspath(p)) for p in (path, file.path.parent if file else "."))
    return (whole.relative_to(root) if whole.is_relative_to(root) else path).as_posix()


def _check(
    source: Source,
    name: str,
    budget: Budget,
    baselines: Sequence[Baseline] | None,
    only_model: bool,
) -> ModelCheck:
    model, data = read_with_bytes(source)
    recorded, target = load.recorded_target(model), load.target_for(budget.target, model)
    if budget.max_cycles is not None:
        require_timing(target)
    accuracy = accuracy_gate(model, budget)
    if budget.standalone:
        model, data, done = as_programs(model, data, target)
        host_arena, notes = None, [*done]
    else:
        host_arena, notes = _allocate(model, budget)
    if recorded and recorded.isa != target.isa:
        notes.append(f"Tuned for {recorded.name}. Convert it again with --target {target.name}.")
    earlier = baseline_for(baselines or [], name, target.name, only_model)
    if baselines is not None and earlier is None:
        notes.append(f"The baseline does not have this model on {target.name}.")

    seen = load.seen_through(model)
    usage = footprint(model, len(data), target, seen)
    if budget.standalone:
        usage = Standalone.of(seen).footprint(usage, target)
    stock = (op for op in seen.model.operators if op not in seen.packed and not load.is_foreign(op))
    if unpriced := costs.unpriced(stock, target):
        notes.append(f"No stock kernel was measured for {', '.join(unpriced)}, so no cycles count.")
    flash = _measure("flash", usage.flash_bytes, budget.max_flash, usage, earlier)
    image = _measure("image", usage.image.total, budget.max_image, usage, earlier)
    arena = _measure("arena", usage.arena_bytes, budget.max_arena, usage, earlier)
    cycles = _measure("cycles", usage.cycles, budget.max_cycles, usage, earlier)
    parity = verify(budget.dense, data).parity if budget.dense else None
    differs = (parity and parity.mismatch) or (accuracy and not accuracy.passed)
    return ModelCheck(
        name=name,
        target=target,
        passed=not (flash.over or image.over or arena.over or cycles.over or differs),
        standalone=bool(budget.standalone),
        flash=flash,
        image=image,
        arena=replace(arena, basis="measured") if budget.standalone else arena,
        cycles=cycles if target.timing else None,
        host_arena_bytes=host_arena,
        parity=parity,
        accuracy=accuracy,
        notes=tuple(notes),
        footprint=usage,
    )


def _allocate(model: Model, budget: Budget) -> tuple[int | None, list[str]]:
    """The host's smallest arena, and what puts the model's figures in doubt.

    A file that TFLM cannot run has no image, arena or cycles, so limits on them are refused.
    """
    hazards = [finding for finding in diagnose.hazards(model) if finding.serious]
    misread = [finding for finding in hazards if finding.cured]
    problems = [str(finding) for finding in misread or diagnose.obstacles(model, own_kernels=True)]
    notes = [str(finding) for finding in hazards if not finding.cured]
    size = None
    if foreign := sorted({operator.name for operator in filter(load.is_foreign, model.operators)}):
        notes.append(
            f"Custom operator {', '.join(foreign)}: its arena is a guess, and neither its code "
            "nor its cycles count."
        )
    elif host.available() and not problems:
        try:
            size = host.smallest_arena(model, near=Arena(model, None).size())
        except host.RunFailed as error:
            problems.append(f"It fails to allocate: {error}")
    if problems and {budget.max_image, budget.max_arena, budget.max_cycles} != {None}:
        raise SparseError(f"TFLM cannot run this file, so only flash can be checked. {problems[0]}")
    return size, problems + notes


def _measure(
    name: str, used: int, limit: int | None, usage: Footprint, earlier: Baseline | None
) -> Measure:
    shares, part = [], "flash" if name == "image" else name
    if limit is not None and used > limit:
        for row in usage.operators:
            key, amount = (row.subgraph, row.op_index, row.type), getattr(row, part)
            before = earlier.operators.get(key, {}).get(part, 0) if earlier else None
            shares.append(Share(*key, amount, None if before is None else amount - before))
        shares.sort(key=lambda share: (max(share.change or 0, 0), share.used), reverse=True)
    return Measure(
        used=used,
        basis="measured" if name == "flash" and not usage.kernel_code_bytes else "estimated",
        limit=limit,
        headroom=None if limit is None else limit - used,
        change=used - earlier.totals[name] if earlier and name in earlier.totals else None,
        responsible=tuple(share for share in shares[:MOST_RESPONSIBLE] if share.used),
    )
