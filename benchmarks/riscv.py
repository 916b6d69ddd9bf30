"""Measures the targets for RV32IMC, as Markdown tables. Exits 1 on a miss.

    python benchmarks/riscv.py [layers] [models] --models DIR

Each figure is the instructions of stock TFLM with ESP-NN's generic kernels, over those of the
default conversion, which `bench` counts under QEMU.
"""

import baselines
from judging import at_least, run_sections
from markdown_table import header, row
from targets import benched, stock

from tflm_sparse.targets.cores import TARGETS

CORE = "rv32imc"
LAYERS = "CONV_2D", "DEPTHWISE_CONV_2D"
LEADS = {"kws_80": 6.5, "resnet8_80": 7, "person_detect_80": 5}


def layers(models):
    """Prints the lead over ESP-NN in each model's Conv and depthwise layers alone."""
    operators = baselines.rows("operators.csv", TARGETS[CORE])
    header("Model", "ESP-NN", "Ours", "ESP-NN over ours", rule="--:")
    for name, least in LEADS.items():
        theirs = sum(op["cycles"] for op in operators if op["model"] == name and op["op"] in LAYERS)
        result = benched(baselines.model_path(models, name), CORE)
        ours = sum(op.cycles for op in (*result.layers, *result.estimated) if op.op in LAYERS)
        row(name, f"{theirs:,}", f"{ours:,}", at_least(theirs / ours, least))


def whole_models(models):
    """Prints the speed-up, which must reach 1, of each model with a baseline on this core."""
    header("Model", "Stock", "Ours", "Stock over ours", rule="--:")
    for name in baselines.by_model("models.csv", TARGETS[CORE]):
        theirs, ours = stock(name, CORE), benched(baselines.model_path(models, name), CORE).cycles
        row(name, f"{theirs:,}", f"{ours:,}", at_least(theirs / ours, 1))


if __name__ == "__main__":
    run_sections(__doc__, {"layers": layers, "models": whole_models})
