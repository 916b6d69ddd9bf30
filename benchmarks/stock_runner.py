"""Small models on a prebuilt TFLM, many to one start of QEMU, and the flash of each kernel."""

import argparse
import re
import shutil
import struct
from collections import Counter, defaultdict
from pathlib import Path

from tflm_sparse.firmware import link
from tflm_sparse.firmware.resolver import registering_call
from tflm_sparse.model import Op, support, write
from tflm_sparse.model.tflite import names
from tflm_sparse.run.emulator import machine
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.targets.cores import EMULATED, TARGETS
from tflm_sparse.targets.registrations import HAVE_INT8_ONLY, INT8_ONLY, SCALE_PRODUCT

OPERATORS = sorted([*(names(Op)[code] for code in support.BUILTINS), *support.CUSTOM])
REGISTRATIONS = [*OPERATORS, *sorted(name + INT8_ONLY for name in HAVE_INT8_ONLY)]
ASK_FOR_PRODUCT = f"""
extern "C" void Add_{SCALE_PRODUCT}(TfLiteTensor* t, OpDataFullyConnected* to) {{
  CalculateOpDataFullyConnected(nullptr, kTfLiteActNone, kTfLiteInt8, t, t, nullptr, t, to);
}}"""
BATCH = 400
# " .text.name  0x21000a40  0x1c  library.a(member.o)", of which the name may have its own line
PLACED = re.compile(
    r"^ (\.(?:text|s?rodata|s?data|ARM\.ex|init_array)\S*)\s+0x\w+\s+0x(\w+) (\S.*)$", re.MULTILINE
)


def add_arguments(parser: argparse.ArgumentParser):
    """Adds the options that name a core and its TFLM, as `bench` takes them."""
    parser.add_argument("--target", choices=EMULATED, default="cortex-m4")
    parser.add_argument("--tflm", type=Path, action="append", required=True, metavar="LIB")
    parser.add_argument("-I", "--include", type=Path, action="append", required=True, metavar="DIR")


def chosen(arguments):
    """Returns the target and the TFLM that those options name."""
    return TARGETS[arguments.target], link.Tflm(arguments.tflm, arguments.include)


class Runner:
    """The runner for one core and one TFLM, built in `folder`."""

    def __init__(self, target, tflm, folder):
        self.target, self.folder = target, Path(folder)
        self.builder = link.Builder(target, tflm)
        self.source = Path(shutil.copy(Path(__file__).with_suffix(".cpp"), folder))
        lines = [
            f'extern "C" void Add_{name}(Resolver& resolver) {{ {registering_call(name)}; }}'
            for name in REGISTRATIONS
        ]
        lines.append(ASK_FOR_PRODUCT)
        calls = "".join(f"  Add_{name}(resolver);\n" for name in OPERATORS)
        lines.append(f"void AddEveryOperator(Resolver& resolver) {{\n{calls}}}\n")
        (self.folder / "registrations.h").write_text("\n".join(lines))
        objects = [self.builder.compile(self.source)]
        self.program = Program(
            self.builder.link(objects, self.folder / "run.elf"), target.toolchain
        )

    def spans(self, cases, flash=None):
        """Yields each (model, input bytes) case's spans, or None if TFLM does not run it."""
        target = self.target.with_flash(flash) if flash else self.target
        done = 0
        while done < len(cases):
            files = [(write(model), values) for model, values in cases[done : done + BATCH]]
            data = b"".join(struct.pack("<2I", *map(len, case)) + b"".join(case) for case in files)
            outcome = machine.execute(target, self.program, data)
            spans = iter(outcome.spans)
            for ran, count in struct.iter_unpack("<2I", outcome.output):
                made = [next(spans) for _ in range(count)]
                done += 1
                yield made if ran else None
            if outcome.failed:  # Some kernels abort on a type that they lack.
                done += 1
                yield None

    def cost(self, span):
        return machine.cost(self.target, self.program, span)

    def kernel_bytes(self):
        """Returns the flash that each set of registrations, and no other, links."""
        objects = [self.builder.compile(self.source, "-DSIZES")]
        base = self._sections(objects)
        users, sizes = defaultdict(list), Counter()
        for name in *REGISTRATIONS, SCALE_PRODUCT:
            for section, size in self._sections(objects, f"-uAdd_{name}").items():
                if section not in base:
                    users[section].append(name)
                    sizes[section] = max(sizes[section], size)
        pieces = Counter()
        for section, size in sizes.items():
            pieces[" ".join(users[section])] += size
        return dict(+pieces)

    def _sections(self, objects, *flags):
        """The bytes of each input section that a link with the small C library keeps."""
        listing, small = self.folder / "sizes.map", self.builder.image_flags
        self.builder.link(objects, self.folder / "sizes.elf", *small, f"-Wl,-Map={listing}", *flags)
        kept = listing.read_text().partition("Linker script and memory map")[2]
        sections = Counter()
        for name, size, file in PLACED.findall(kept):
            sections[file, name] += int(size, 16)
        return sections
