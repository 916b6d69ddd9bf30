"""A linked program as the cycle models see it: symbols and classified instructions."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tflm_sparse.run.emulator import tools
from tflm_sparse.targets.platforms import Toolchain


class Kind(Enum):
    LOAD = auto()
    STORE = auto()
    LOAD_PAIR = auto()
    STORE_PAIR = auto()
    MULTIPLE = auto()
    LOAD_BRANCH = auto()
    TABLE_BRANCH = auto()
    DIVIDE = auto()
    IF_THEN = auto()
    LOOP_END = auto()
    FLOAT_TRANSFER = auto()
    BRANCH = auto()
    VECTOR_TRANSFER = auto()
    VECTOR_MULTIPLY = auto()
    VECTOR_OTHER = auto()
    MULTIPLY = auto()
    OTHER = auto()


_CONDITION = "(eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
# The first pattern that matches the whole mnemonic wins.
_PATTERNS = {
    Kind.LOAD: "ldr(b|h|sb|sh)?" + _CONDITION,
    Kind.STORE: "str[bh]?" + _CONDITION,
    Kind.LOAD_PAIR: "ldrd" + _CONDITION,
    Kind.STORE_PAIR: "strd" + _CONDITION,
    Kind.MULTIPLE: "v?(ldm|stm|push|pop)(ia|db)?" + _CONDITION,
    Kind.TABLE_BRANCH: "tb[bh]" + _CONDITION,
    Kind.DIVIDE: "[su]div" + _CONDITION,
    Kind.IF_THEN: "it[te]*",
    Kind.LOOP_END: "le(tp)?",
    Kind.FLOAT_TRANSFER: "v(ldr|str)" + _CONDITION,
    Kind.BRANCH: "wls.*|(b|bl|bx|blx|cbz|cbnz)" + _CONDITION,
    Kind.VECTOR_TRANSFER: "v(ld|st).*",
    Kind.VECTOR_MULTIPLY: "v(q?r?d?m(ul|la|ls)|addl?v|rml).*",
    Kind.VECTOR_OTHER: "v.*",
    Kind.MULTIPLY: "(mul|ml[as]|[su]m[ulma]).*",
    Kind.OTHER: ".*",
}
_WRITE_NO_REGISTER = {
    Kind.STORE,
    Kind.STORE_PAIR,
    Kind.MULTIPLE,
    Kind.BRANCH,
    Kind.TABLE_BRANCH,
    Kind.LOOP_END,
    Kind.IF_THEN,
}
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
# "21000a4:\tf8d3 2004 \tldr.w\tr2, [r3, #4]", less any "<symbol>" or comment
_LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t([a-z]\S*)\t?([^\t<\n]*)", re.MULTILINE)
_WORD_OR_HALF = re.compile(rf"(ldr(h|sh)?|strh?){_CONDITION}(\.[nw])?|l(w|hu?)|s[wh]")
"""The mnemonics of word and halfword transfers: Arm's, and then RISC-V's."""
_WORD_OF_FRAME = re.compile(r"\[(sp|pc)(, #\d*([02468][048]|[13579][26])|, #[048])?\]")
"""A constant offset from SP or PC that is a multiple of four."""


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    kind: Kind
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    addressing: tuple[str, ...]
    """The registers that form a memory address."""
    writes_back: bool
    words: int
    """The number of words in its register list."""
    lanes: int
    """The lanes of a gather or scatter, or 0 for any other instruction."""
    moves_scalar: bool
    """Whether it is a VMOV of anything but a whole vector."""

    @property
    def end(self) -> int:
        return self.address + self.size


def decode(address: int, size: int, mnemonic: str, operands: str) -> Instruction:
    """Classifies one line of objdump's output."""
    name, _, suffix = mnemonic.partition(".")
    kind = next(kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, name))
    registers = _registers(operands)
    addressing = _registers(operands.partition("[")[2])
    if kind is Kind.LOAD and registers[0] == "pc":
        kind = Kind.LOAD_BRANCH
    elif kind is Kind.MULTIPLE:
        addressing = ("sp",) if operands.startswith("{") else registers[:1]
    if kind in _WRITE_NO_REGISTER or re.match("vst|cmp|cmn|tst|teq", name):
        results = 0
    else:
        results = 2 if kind is Kind.LOAD_PAIR or re.match("[su]m(ull|lal)", name) else 1
    in_place = kind is Kind.OTHER and len(registers) <= 2 and not re.match("mov|mvn|[su]xt", name)
    gathers = kind is Kind.VECTOR_TRANSFER and any(name[0] == "q" for name in addressing)
    return Instruction(
        address=address,
        size=size,
        kind=kind,
        reads=registers if in_place else registers[results:],
        writes=registers[:results],
        addressing=addressing,
        writes_back="!" in operands or "]," in operands,
        words=_list_words(operands),
        lanes=128 // int(re.findall(r"\d+", suffix)[0]) if gathers else 0,
        moves_scalar=name == "vmov" and (not operands.startswith("q") or "[" in operands),
    )


def _registers(operands: str) -> tuple[str, ...]:
    names = re.findall(r"\b(r\d+|sb|sl|fp|ip|sp|lr|pc|q\d)\b", operands)
    return tuple(_ALIASES.get(name, name) for name in names)


def _list_words(operands: str) -> int:
    words = 0
    for item in operands.partition("{")[2].partition("}")[0].replace(",", " ").split():
        span = re.match(r"[rds](\d+)-[rds](\d+)", item)
        words += (int(span[2]) - int(span[1]) + 1 if span else 1) * (2 if item[0] == "d" else 1)
    return words


class Program:
    """An ELF file, disassembled."""

    def __init__(self, path: Path, chain: Toolchain) -> None:
        self.path = path
        self._chain = chain
        with path.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            assert isinstance(table, SymbolTableSection)
            symbols = list(table.iter_symbols())
        self.symbols: dict[str, int] = {symbol.name: symbol["st_value"] & ~1 for symbol in symbols}
        self._functions: list[tuple[int, str]] = sorted(
            (symbol["st_value"] & ~1, symbol.name)
            for symbol in symbols
            if symbol["st_info"]["type"] == "STT_FUNC"
        )
        self._blocks: dict[tuple[int, int], list[Instruction]] = {}

    @cached_property
    def _lines(self) -> dict[int, tuple[str, str, str]]:
        """The encoding, mnemonic and operands at each address."""
        chain = self._chain
        listing = tools.output(chain.tool("objdump"), "-d", *chain.disassembly_flags, self.path)
        return {int(line[0], 16): line[1:] for line in _LINE.findall(listing.decode())}

    @cached_property
    def unaligned_sites(self) -> list[int]:
        """The sorted addresses of the loads and stores that may be unaligned."""
        return sorted(
            address
            for address, (_, mnemonic, operands) in self._lines.items()
            if _WORD_OR_HALF.fullmatch(mnemonic) and not _WORD_OF_FRAME.search(operands)
        )

    def block(self, address: int, count: int) -> list[Instruction]:
        """The `count` consecutive instructions from `address` on."""
        key = address, count
        if key not in self._blocks:
            block = self._blocks[key] = []
            for _ in range(count):
                code, mnemonic, operands = self._lines[address]
                block.append(decode(address, 2 * len(code.split()), mnemonic, operands))
                address = block[-1].end
        return self._blocks[key]

    def function_at(self, address: int) -> str:
        index = bisect_right(self._functions, address, key=lambda function: function[0])
        return self._functions[index - 1][1] if index else "no function"


load_program = lru_cache(maxsize=8)(Program)
"""Loads a program once. It is for paths in the cache, whose content never changes."""
