"""The samples that `prune` is given: checked, split, and made into judges."""

from dataclasses import dataclass, replace

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.model import Model
from tflm_sparse.pruning import exercise
from tflm_sparse.pruning.accuracy import Judge, LogitError
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.views import Views, split
from tflm_sparse.run import samples

_FEWEST_SAMPLES = 10


@dataclass(frozen=True)
class Evidence:
    """The views and judges made of the samples. A field is None if its samples were not given."""

    views: Views | None = None
    held_out: Judge | None = None
    held_out_error: LogitError | None = None
    evaluation: Judge | None = None
    warnings: tuple[str, ...] = ()

    @property
    def judges(self) -> list[Judge]:
        """The judges that there are. The first measures the drop."""
        return [judge for judge in (self.evaluation, self.held_out) if judge]


def gather(
    dense: Model,
    calibration: StrPath | None,
    evaluation: StrPath | None,
    pixels: str | None,
    trusted: bool,
    seed: int,
    track: Track,
) -> Evidence:
    """Refuses samples that do not exercise the model or, if they are `trusted`, warns of them."""
    paths = evaluation, calibration
    tests, fit_on = (None if path is None else samples.load(path, dense, pixels) for path in paths)
    if fit_on is not None and len(fit_on) < _FEWEST_SAMPLES:
        raise SparseError(
            f"{calibration} holds {len(fit_on)} samples. "
            f"Give {_FEWEST_SAMPLES}, or better hundreds."
        )
    tested = exercise.examine(dense, tests, track) if tests else None
    fitted = exercise.examine(dense, fit_on, track, tested, needs_labels=False) if fit_on else None
    warnings = tuple(it.complaint for it in (fitted, tested) if it and it.faults)
    if warnings and not trusted:
        raise SparseError(f"{warnings[0]} If they are right as they are, add --trust-samples.")
    judge = Judge(tested, track) if tested else None
    if not fitted:
        return Evidence(evaluation=judge, warnings=warnings)
    learnt, held = split(fitted, seed)
    error = LogitError(dense, [fitted.samples[number] for number in held])
    return Evidence(
        learnt, Judge(replace(fitted, labelled=None), track, held), error, judge, warnings
    )
