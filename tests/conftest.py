import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("TFLM_SPARSE_SHARED", ROOT.parent / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's models and data, which is no part of the repository."""
    if not (SHARED / "models").is_dir():
        pytest.skip(f"{SHARED} is absent")
    return SHARED


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def brief_fits(monkeypatch):
    """Makes `prune` spend far less effort on each fit."""
    monkeypatch.setattr("tflm_sparse.pruning.calibration._FEWEST_VIEWS", 100)
    monkeypatch.setattr("tflm_sparse.pruning.calibration._MOST_VIEWS", 100)
    monkeypatch.setattr("tflm_sparse.pruning.solver._MOST_STEPS", 30)
    monkeypatch.setattr("tflm_sparse.pruning.solver._MOST_ROUNDS", 12)
