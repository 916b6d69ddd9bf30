"""Models in the stock TFLM interpreter. It trusts its input, so it first meets them in a child."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import load
from tflm_sparse.model import Model, Source, read, write
from tflm_sparse.run.host import child, wheel
from tflm_sparse.run.host.child import RunFailed
from tflm_sparse.run.host.library import library
from tflm_sparse.run.host.steps import Arrays, time_limit

if TYPE_CHECKING:
    from tflite_micro.runtime import Interpreter

MOST_ARENA_BYTES = 1 << 30
_ARENA_ALIGNMENT = 16


@cache
def registerer() -> str:
    """The name to list in `custom_op_registerers`, for an interpreter of your own making."""
    prove_port()
    wheel.bind()
    return wheel.REGISTERER


def interpreter(model: Source, **options: Any) -> "Interpreter":
    """A `tflite_micro.runtime.Interpreter` that knows the sparse operator.

    `options` are those of `Interpreter.from_bytes`. Unless they give `arena_size`, the arena is
    large enough; `custom_op_registerers` are used beside ours.
    """
    graph = read(model)
    data, others = write(graph), options.pop("custom_op_registerers", None) or []
    registerers = list(dict.fromkeys([registerer(), *others]))
    if options.get("arena_size") is None:
        options["arena_size"] = _roomy_arena(graph)
    if registerers == [wheel.REGISTERER]:  # a child has not loaded the caller's own operators
        try:
            child.call(_allocate, data, options)
        except RunFailed as error:
            arena = f"{options['arena_size']:,} B"
            raise RunFailed(f"TFLM cannot load the model in an arena of {arena}: {error}") from None
    return wheel.bind().Interpreter.from_bytes(data, registerers, **options)


def run(model: Model | Source, steps: Sequence[Arrays]) -> list[Arrays]:
    """The outputs for each step's inputs. One interpreter runs them all, so state carries over."""
    graph = _prepared(model)
    arguments = write(graph), _roomy_arena(graph), len(graph.outputs), steps
    return child.call(_run, *arguments, seconds=time_limit(graph, len(steps)))


def smallest_arena(model: Model | Source, near: int = 0) -> int:
    """The fewest bytes in which the model really allocates on this 64-bit host.

    An estimate in `near` shortens the search.
    """
    graph = _prepared(model)
    return child.call(_search_arena, write(graph), _roomy_arena(graph), near)


def _prepared(model: Model | Source) -> Model:
    prove_port()
    return model if isinstance(model, Model) else read(model)


@cache
def prove_port() -> None:
    """Raises unless the wheel is here and, in a child, has passed the known-answer run."""
    library()
    if not wheel.available():
        raise SparseError(
            "Running a whole model needs the tflite-micro wheel, which exists only for x86-64 "
            "Linux. Run this step there, or in a container."
        )
    try:
        child.call(_bind)
    except RunFailed as error:
        raise wheel.unsupported(error) from None


def _roomy_arena(model: Model) -> int:
    """An arena size above what the model can need. Pages that TFLM does not touch cost nothing."""
    tensors = model.tensors
    sizes = [tensor.nbytes for tensor in tensors if not tensor.is_constant]
    scratch = 8 * max(sizes, default=0) + (1 << 20)
    with suppress(SparseError):  # Prepare says best what is wrong with a packed tensor
        scratch += sum(each.spaces[-1].nbytes for each in load.packed_operators(model))
    tables = sum(1024 + 16 * t.quantization.scale.size if t.quantization else 1024 for t in tensors)
    return min(2 * sum(sizes) + scratch + tables, MOST_ARENA_BYTES)


# The rest runs in the child.


def _bind() -> None:
    wheel.bind()


def _open(data: bytes, **options: Any) -> Any:
    return wheel.bind().Interpreter.from_bytes(data, [wheel.REGISTERER], **options)


def _allocate(data: bytes, options: dict[str, Any]) -> None:
    _open(data, **options)


def _run(data: bytes, arena: int, outputs: int, steps: Sequence[Arrays]) -> list[Arrays]:
    tflm, results = _open(data, arena_size=arena), []
    for inputs in steps:
        for index, values in enumerate(inputs):
            tflm.set_input(values, index)
        if tflm.invoke():
            raise RuntimeError("an operator failed")
        results.append([tflm.get_output(index).copy() for index in range(outputs)])
    return results


def _search_arena(data: bytes, roomy: int, near: int) -> int:
    _open(data, arena_size=roomy)
    sizes = range(0, roomy + _ARENA_ALIGNMENT, _ARENA_ALIGNMENT)
    low, high, guess, stride = 0, len(sizes) - 1, near // _ARENA_ALIGNMENT, 1
    while low < guess < high:  # gallops until a try on each side brackets the answer
        if _allocates(data, sizes[guess]):
            high, guess = guess, guess - stride
        else:
            low, guess = guess, guess + stride
        stride *= 4
    return sizes[bisect_left(sizes, True, low + 1, high, key=partial(_allocates, data))]


def _allocates(data: bytes, arena: int) -> bool:
    """Whether the model allocates. It tries in a fork, as TFLM segfaults in some small arenas."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        _open(data, arena_size=arena)
        os._exit(0)
    finally:
        os._exit(1)
