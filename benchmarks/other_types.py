"""Measures the targets for int16x8 and float32 models, as Markdown tables. Exits 1 on a miss.

    python benchmarks/other_types.py [int16x8] [float32] --models DIR

Each figure is the speed of the default conversion, run by `bench`, over stock TFLM with CMSIS-NN.
"""

from statistics import geometric_mean

import field_set
from baselines import model_path
from judging import at_least, run_sections
from markdown_table import header, row
from targets import M4, M55, benched, stock

INT16X8, INT16X8_MEANS = ("arm_dscnn_16x8", "ambiq_se_rnn"), (1.4, 2.4)
FLOAT32, FLOAT32_MEANS = ("himax_magic_wand", "mlperf_resnet8_float"), (2.5, None)


def speeds(models, names, least_means):
    """Prints each model's speed-ups, which must reach 1, and holds Cortex-M4's means to targets."""
    header("Model", "M4, as it is", "M4, 70% zeros", "M55, as it is", "M55, 70% zeros", rule="--:")
    found = []
    for name in names:
        files = model_path(models, name), field_set.with_zeros(models, name)
        cases = [(model, core) for core in (M4, M55) for model in files]
        found.append([stock(name, core) / benched(model, core).cycles for model, core in cases])
        row(name, *(at_least(speed, 1) for speed in found[-1]))
    means = map(geometric_mean, zip(*found, strict=True))
    row("geometric mean", *map(at_least, means, (*least_means, None, None)))


if __name__ == "__main__":
    sections = {
        "int16x8": lambda models: speeds(models, INT16X8, INT16X8_MEANS),
        "float32": lambda models: speeds(models, FLOAT32, FLOAT32_MEANS),
    }
    run_sections(__doc__, sections)
