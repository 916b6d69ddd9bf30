"""Text for people: at most 100 columns, and plain unless it goes to a terminal."""

import shlex
import textwrap
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal, TextIO

WIDTH = 100
_LABEL_WIDTH = 8
_VALUE_WIDTH = 26


class Output:
    """Prints to one stream. Text is never markup, so names from a model can go in as they are."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def raw(self, text: str = "") -> None:
        """Prints text unwrapped, escaping only what the stream cannot encode."""
        encoding = self.stream.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=self.stream)

    def line(self, text: str = "", indent: int = 0) -> None:
        """Prints a paragraph, with the lines after the first indented. Paths stay whole."""
        wrapper = textwrap.TextWrapper(
            WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
        )
        self.raw(wrapper.fill(printable(text)))

    def fact(self, label: str, text: str) -> None:
        """Prints one line of a summary, such as `flash   9,000 -> 4,000 B`."""
        self.line(f"{label + ' ':<{_LABEL_WIDTH}}{text}", _LABEL_WIDTH)

    def figure(self, label: str, value: str, *notes: str) -> None:
        """Prints a fact whose notes line up with its neighbours': on one line, or one each."""
        head = f"{label:<{_LABEL_WIDTH}}{value + '  ':<{_VALUE_WIDTH}}"
        joined = "; ".join(filter(None, notes))
        for note in [joined] if len(head + joined) <= WIDTH else filter(None, notes):
            self.line(head + note, len(head))
            head = " " * len(head)

    def command(self, label: str, *words: object) -> None:
        """Prints a `tflm-sparse` command that a shell takes as it stands."""
        lines = [f"{label:<{_LABEL_WIDTH}}tflm-sparse"]
        for word in map(_shell_word, words):
            if len(lines[-1]) + len(word) + len("  \\") > WIDTH:
                lines.append(" " * _LABEL_WIDTH)
            lines[-1] += f" {word}"
        self.raw(" \\\n".join(lines))

    def error(self, message: str) -> None:
        """Prints a message on one line of its own, so that logs can be searched for it."""
        for line in f"tflm-sparse: {message}".splitlines():
            self.raw(printable(line))

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
    ) -> None:
        """Prints a table whose widest cells wrap. `right` names the right-aligned columns."""
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False)
        for name in header:
            justify: Literal["left", "right"] = "right" if name in right else "left"
            table.add_column(Text(name), justify=justify, overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(str(cell))) for cell in row))
        console = Console(file=self.stream, width=WIDTH, force_terminal=self.stream.isatty())
        with console.capture() as capture:
            console.print(table)
        for line in capture.get().splitlines():
            self.raw(line.rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Shows control characters as escapes, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _shell_word(word: object) -> str:
    reads_as_option = isinstance(word, Path) and str(word).startswith("-")
    return shlex.quote(printable(f"./{word}" if reads_as_option else str(word)))
