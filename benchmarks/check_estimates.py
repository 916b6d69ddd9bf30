"""Holds the estimates of stock TFLM against the measured models. Exits 1 if one misses.

    python benchmarks/check_estimates.py --models DIR [--target CORE ...]

The prices were fitted to seeded operators, and to none of these models. The targets are for
Cortex-M4, and the other cores are only reported.
"""

import argparse
import sys

import baselines
from markdown_table import header, row

from tflm_sparse.model import Op, read
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS

MOST_ERROR = {"cycles": 0.10, "image_bytes": 0.05}
COLUMNS = "cycles", "flash_cycles", "image_bytes", "arena_bytes"


def errors(path, target, measured):
    """Returns the relative error of the estimate of each column that was measured."""
    model = read(path)
    operators = model.operators
    code = costs.interpreter_bytes(target) + costs.stock_code_bytes(operators, target)
    estimates = {
        "cycles": costs.total_builtin_cycles(operators, target),
        "image_bytes": path.stat().st_size + code,
        "arena_bytes": Arena(model, target).size(),
    }
    if measured["flash_cycles"]:
        waiting = target.with_flash(baselines.FLASH)
        estimates["flash_cycles"] = costs.total_builtin_cycles(operators, waiting)
    return {column: estimate / measured[column] - 1 for column, estimate in estimates.items()}


def misses(path, found):
    """Returns the columns whose error is too large. The cycles of an LSTM have no target."""
    lstm = any(op.code == Op.UNIDIRECTIONAL_SEQUENCE_LSTM for op in read(path).operators)
    over = (key for key, most in MOST_ERROR.items() if abs(found[key]) > most)
    return [key for key in over if not (lstm and key == "cycles")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", action="append", choices=baselines.CORES)
    baselines.add_models_option(parser)
    arguments, missed = parser.parse_args(), []
    header("Core", "Model", "Cycles", "At 5 wait states", "Image", "Arena")
    for core in arguments.target or baselines.CORES:
        target = TARGETS[core]
        for name, measured in baselines.by_model("models.csv", target).items():
            path = baselines.model_path(arguments.models, name)
            found = errors(path, target, measured)
            row(core, name, *(f"{found[key]:+.1%}" if key in found else "" for key in COLUMNS))
            if target == DEFAULT_TARGET:
                missed += [f"{name} misses the target for {key}" for key in misses(path, found)]
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
