"""Measures stock TFLM on one core, and updates the tables in measured/.

    python benchmarks/measure_baselines.py layers --build NAME --target CORE --tflm LIB -I DIR ...
    python benchmarks/measure_baselines.py models [MODEL ...] --models DIR --target CORE --tflm ...

The library is your own, built with NDEBUG and with its error strings, without which TFLM does not
time operators. measured/README.md says which builds the committed figures come from.
"""

import argparse
import csv
import tempfile

import baselines
import layer_set
import stock_runner

from tflm_sparse.firmware import folder, link
from tflm_sparse.model import read
from tflm_sparse.ops import layers
from tflm_sparse.run.parity import inputs as made_up


def update(table, fresh, *key):
    """Replaces the rows that agree with a fresh one in the columns of `key`."""

    def key_of(row):
        return [row[column] for column in key]

    path, replaced = baselines.MEASURED / table, list(map(key_of, fresh))
    old = baselines.rows(table) if path.exists() else []
    rows = sorted([*(row for row in old if key_of(row) not in replaced), *fresh], key=key_of)
    draft = path.with_suffix(".new")
    with draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(fresh[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    draft.replace(path)


def measure_layers(target, tflm, arguments):
    """Updates layers.csv with the cost of the kernel library alone, without the interpreter."""
    names = [(group, name) for group, shapes in layer_set.SHAPES.items() for name in shapes]
    made = [layer_set.build(group, name, zeros=0) for group, name in names]
    cases = [(layers.one_op_model(layer), values.tobytes()) for layer, values in made]
    best = layer_set.baseline(target) if arguments.keep_faster else {}
    fresh = []
    with tempfile.TemporaryDirectory() as scratch:
        runner = stock_runner.Runner(target, tflm, scratch)
        for (_, name), (span,) in zip(names, runner.spans(cases), strict=True):
            profile = runner.cost(span).profile
            # TFLM's functions have C++ names.
            cycles = sum(
                cost for function, cost in profile.items() if not function.startswith("_Z")
            )
            print(f"{name}: {cycles:,}")
            if cycles < best.get(name, cycles + 1):
                row = {"core": target.name, "layer": name, "cycles": cycles}
                fresh.append(row | {"build": arguments.build})
    if fresh:
        update("layers.csv", fresh, "core", "layer")


def measure_model(target, tflm, name, path):
    model, place = read(path), {"core": target.name, "model": name}
    export = folder.render({link.NAME: path.read_bytes()}, target)
    inputs = b"".join(values.tobytes() for values in made_up.for_model(model, steps=1)[0])
    with link.linked(export.files, target, tflm) as firmware:
        whole, operators, _ = firmware.run(inputs, None)
        behind_flash = target.unit == "cycles" and firmware.run(inputs, baselines.FLASH)[0]
        row = place | {
            "instructions": whole.instructions,
            "cycles": whole.cycles,
            "flash_cycles": behind_flash.cycles if behind_flash else "",
            "arena_bytes": firmware.smallest_arena(),
            "image_bytes": firmware.image_bytes(),
        }
    print(*row.values(), flush=True)
    update("models.csv", [row], "core", "model")
    timed = enumerate(zip(model.subgraphs[0].operators, operators, strict=True))
    fresh = [
        place | {"op_index": i, "op": op.name, "cycles": cost.cycles} for i, (op, cost) in timed
    ]
    update("operators.csv", fresh, "core", "model")


def measure_models(target, tflm, arguments):
    for name in arguments.names or baselines.model_names():
        measure_model(target, tflm, name, baselines.model_path(arguments.models, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)
    for_layers = commands.add_parser("layers", help="the layers of layer_set.py")
    for_layers.add_argument("--build", required=True, help="names the compiler and its flags")
    for_layers.add_argument("--keep-faster", action="store_true", help="of another build's figures")
    for_models = commands.add_parser("models", help="whole models, and each of their operators")
    for_models.add_argument("names", nargs="*", metavar="MODEL", help="default: every one")
    baselines.add_models_option(for_models)
    for command, measure in ((for_layers, measure_layers), (for_models, measure_models)):
        stock_runner.add_arguments(command)
        command.set_defaults(measure=measure)
    arguments = parser.parse_args()
    arguments.measure(*stock_runner.chosen(arguments), arguments)


if __name__ == "__main__":
    main()
