"""What fit_builtin.py and fit_packed.py share: seeded shapes, the fit, and its table."""

import json

import numpy as np
from scipy.optimize import nnls

FOLDS = 5


def choose(rng, *values):
    """One of the values at random, which keeps its own type, unlike with `rng.choice`."""
    return values[rng.integers(len(values))]


def fit_prices(names, samples, weights=1):
    """The price of each name, none negative, with the least squared relative error.

    A sample is its counts by name, and its measured cost.
    """
    shares = np.array([[counts.get(name, 0) / cost for name in names] for counts, cost in samples])
    weights = np.broadcast_to(weights, len(shares)).astype(float)
    scale = np.where(shares.any(axis=0), shares.max(axis=0), 1)
    solution, _ = nnls(shares / scale * weights[:, None], weights, maxiter=100_000)
    return dict(zip(names, (solution / scale).round(3).tolist(), strict=True))


def errors(pairs):
    """The median, the 90th percentile and the worst relative error of (estimate, measured)."""
    return np.percentile([abs(estimate / cost - 1) for estimate, cost in pairs], (50, 90, 100))


def store(path, section, core, prices):
    table = json.loads(path.read_bytes())
    table[section][core] = prices
    path.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")
