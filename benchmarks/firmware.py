"""Links four models, dense and converted, with a prebuilt TFLM and CMSIS-NN, and runs them.

    python benchmarks/firmware.py --models DIR --target cortex-m4 --tflm LIB -I DIR -I DIR ...

Each link passes its exported self-test or stops the run. Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile

from baselines import add_models_option, model_path
from markdown_table import header, row

import tflm_sparse

MODELS = "kws_80", "resnet8_80", "ad01_80", "mlperf_vww_int8"
COLUMNS = (
    *("Model", "Image, dense", "Image", "Arena, dense", "Arena", "`kArenaBytes`", "Stack"),
    *("Cycles, dense", "Cycles", "`bench` total"),
)


def measure(name: str, arguments: argparse.Namespace) -> list[str]:
    """Prints the model's row, and returns the targets that it misses."""
    path, target = model_path(arguments.models, name), arguments.target
    converted = tflm_sparse.convert(path, target=target, write=False).data
    link = {"target": target, "tflm": arguments.tflm, "include": arguments.include}
    dense, sparse = (tflm_sparse.bench(model, **link).firmware for model in (path, converted))
    assert dense and sparse
    total = tflm_sparse.bench(converted, target=target).cycles
    with tempfile.TemporaryDirectory() as folder:
        constant = tflm_sparse.export(converted, folder, target=target).models[0].arena_bytes

    figures = [dense.flash_bytes, sparse.flash_bytes, dense.arena_bytes, sparse.arena_bytes]
    figures += [constant, sparse.stack_bytes, dense.cycles, sparse.cycles]
    row(name, *(f"{figure:,}" for figure in figures), f"{total / sparse.cycles - 1:+.1%}")
    spare = constant - sparse.arena_bytes
    met = {
        "a smaller image": sparse.flash_bytes < dense.flash_bytes,
        "an arena constant within 5% or 1 KB": 0 <= spare <= max(1000, 0.05 * sparse.arena_bytes),
        "a total within 5%": abs(total / sparse.cycles - 1) <= 0.05,
    }
    return [f"{name} misses {goal}" for goal, reached in met.items() if not reached]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cortex-m4")
    parser.add_argument("--tflm", action="append", required=True)
    parser.add_argument("-I", "--include", action="append", required=True)
    add_models_option(parser)
    arguments = parser.parse_args()
    header(*COLUMNS, rule="--:")
    missed = [miss for name in MODELS for miss in measure(name, arguments)]
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
