"""Arguments that several commands share."""

from argparse import ArgumentParser, _ActionsContainer
from pathlib import Path

from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS

SAMPLES = ".npy, .npz, .csv, or a folder of images"


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a .tflite file, or a C array")


def add_output(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT", help=f"where to write (default: {default})"
    )


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        metavar="CORE",
        choices=TARGETS,
        help=f"{', '.join(TARGETS)} (default: what the model was converted for, "
        f"or else {DEFAULT_TARGET.name})",
    )


def add_verbose(parser: ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help="show every layer, in detail")


def add_standalone(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--standalone",
        action="store_true",
        help="take the firmware that `export --standalone` makes of the model",
    )


def add_data(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--data", metavar="FILE", type=Path, help=f"also compare on these samples: {SAMPLES}"
    )


def add_pixels(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--pixels",
        metavar="SCALING",
        help="of images: raw (0 to 255), unit (0 to 1), signed (-1 to 1), imagenet, or MEAN/STD",
    )
