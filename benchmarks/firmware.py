"""Whole firmware, linked and run under QEMU, beside its targets and `check`'s estimates.

    python benchmarks/firmware.py [SECTION ...] --models DIR [--tflm LIB -I DIR ...]

    images      Cortex-M4 images: stock, converted, and standalone
    self-tests  the int8 field models' standalone exports
    linked      cycles and smallest arenas on Cortex-M4, with TFLM

The TFLM is your own build for Cortex-M4; measured/README.md says which one gave the figures in the
docs. In `linked`, a self-test that fails stops the run. Exits 1 if a target is missed.
"""

import argparse
import math
import sys
from pathlib import Path

import baselines
import field_set
from judging import at_most, judged, missed
from markdown_table import header, row

import tflm_sparse
from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler import load
from tflm_sparse.firmware import bare, folder, link
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.model import read
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS
from tflm_sparse.workflows.standalone import as_programs

IMAGES = {
    "kws_80": (64_000, 40_000),
    "resnet8_80": (80_000, 56_000),
    "person_detect_80": (152_000, 127_000),
}
"""The most bytes that each model's image may take, with TFLM and standalone."""
MOST_ERROR = 0.05
SMALL_CYCLES = 40e6
"""A field model whose stock inference is shorter also runs on the other cores."""
SELF_TEST_CORES = "cortex-m4", "cortex-m0plus", "cortex-m55", "rv32imc"
STOCK = baselines.by_model("models.csv", DEFAULT_TARGET)


def error(estimate, measured):
    share = estimate / measured - 1
    return judged(f"{share:+.1%}", abs(share) <= MOST_ERROR, f"{MOST_ERROR:.0%}")


def with_tflm(data, tflm):
    return link.linked(folder.render({link.NAME: data}, DEFAULT_TARGET).files, DEFAULT_TARGET, tflm)


def standalone(data, target):
    model, data, _ = as_programs(read(data), data, target)
    return bare.built(data, target, Standalone.of(load.seen_through(model)))


def estimates(data, **options):
    return tflm_sparse.check(data, **options).models[0]


def images(models, tflm):
    header("Model", "Stock", "Estimate", "With TFLM", "Estimate", "Standalone", "Estimate")
    for name in *IMAGES, *field_set.INT8:
        most_with_tflm, most_alone = IMAGES.get(name, (math.inf, math.inf))
        dense = baselines.model_path(models, name).read_bytes()
        data, cells = tflm_sparse.convert(dense, verify=False).data, []
        for build, estimate, most in (
            (with_tflm(dense, tflm), estimates(dense), math.inf),
            (with_tflm(data, tflm), estimates(data), most_with_tflm),
            (standalone(data, DEFAULT_TARGET), estimates(data, standalone=True), most_alone),
        ):
            with build as firmware:
                size = firmware.image_bytes()
            cells += at_most(size, most), error(estimate.image.used, size)
        row(name, *cells)


def self_tests(models, _):
    header("Model", *(f"`{core}`" for core in SELF_TEST_CORES))
    for name in field_set.INT8:
        dense = baselines.model_path(models, name).read_bytes()
        cores = SELF_TEST_CORES if STOCK[name]["cycles"] < SMALL_CYCLES else SELF_TEST_CORES[:1]
        cells = [
            self_test(dense, TARGETS[core]) if core in cores else "" for core in SELF_TEST_CORES
        ]
        row(name, *cells)


def self_test(dense, target):
    """Returns the image's size, once its test has passed."""
    with standalone(dense, target) as firmware:
        try:
            firmware.self_test()
        except CheckFailed as failure:
            return judged(str(failure), False, "its known answers")
        return f"{firmware.image_bytes():,}"


def linked(models, tflm):
    """Prints each model's linked figures beside their estimates. The arena's must be enough."""
    header(
        *("Model", "Cycles", "Estimate", "Stock over ours"),
        *("Arena", "Estimate", "Stock over ours", "Image", "Estimate"),
    )
    for name in *baselines.model_names("benchmark"), *field_set.INT8:
        data = tflm_sparse.convert(baselines.model_path(models, name), write=False).data
        inputs = b"".join(x.tobytes() for x in made_up.for_model(read(data), steps=1)[0])
        files, estimate = folder.render({link.NAME: data}, DEFAULT_TARGET).files, estimates(data)
        run, _ = link.run_linked(files, DEFAULT_TARGET, tflm, inputs)
        spare = estimate.arena.used - run.arena_bytes
        row(
            name,
            *(f"{run.cycles:,}", error(estimate.cycles.used, run.cycles)),
            f"{STOCK[name]['cycles'] / run.cycles:.2f}",
            *(f"{run.arena_bytes:,}", judged(f"{spare:+,} B", spare >= 0, "the arena")),
            f"{STOCK[name]['arena_bytes'] / run.arena_bytes:.2f}",
            *(f"{run.flash_bytes:,}", error(estimate.image.used, run.flash_bytes)),
        )


SECTIONS = {"images": images, "self-tests": self_tests, "linked": linked}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    parser.add_argument("--tflm", type=Path, action="append", default=[], metavar="LIB")
    parser.add_argument("-I", "--include", type=Path, action="append", default=[], metavar="DIR")
    baselines.add_models_option(parser)
    arguments = parser.parse_args()
    sections = arguments.sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    if not arguments.tflm and set(sections) != {"self-tests"}:
        parser.error("only self-tests runs without --tflm")
    for section in sections:
        SECTIONS[section](arguments.models, link.Tflm(arguments.tflm, arguments.include))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
