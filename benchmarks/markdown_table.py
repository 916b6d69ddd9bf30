"""Prints a Markdown table a row at a time, as the figures come in."""


def header(*cells, rule="---"):
    """Starts a table. `rule` aligns all but the first column."""
    print()
    row(*cells)
    print("|---|" + f"{rule}|" * (len(cells) - 1))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
