"""Expands and compresses tensors that have the schema's SparsityParameters.

A tensor is cut into blocks, which adds a dimension for each blocked axis. The dimensions are then
walked in `traversal_order`, as levels of a tree. A dense level has every child of each node, and a
CSR level lists those that it has. The buffer holds the leaves.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model.graph import Tensor
from tflm_sparse.model.limits import damaged
from tflm_sparse.model.tflite import DTYPES, schema

_DENSE, _CSR = schema.DimensionType.DENSE, schema.DimensionType.SPARSE_CSR


def expand(tensor: Tensor) -> bytes:
    """The dense bytes of a tensor that has SparsityParameters."""
    if tensor.type not in DTYPES:
        raise SparseError(
            f"Tensor {tensor.index} is sparse {tensor.type_name}, which no runtime can expand. "
            "Convert the model again without Optimize.EXPERIMENTAL_SPARSITY."
        )
    data = tensor.data or b""
    offsets = np.zeros(1, np.int32)
    for level, extent, stride in _levels(tensor):
        if level.format == _DENSE:
            _expect(tensor, level.denseSize == extent and len(offsets) * extent <= tensor.size)
            offsets = (offsets[:, None] + np.arange(extent, dtype=np.int32) * stride).ravel()
        else:
            vectors = level.arraySegments, level.arrayIndices
            segments, indices = (_numbers(vector and vector.values) for vector in vectors)
            counts = np.diff(segments)
            _expect(tensor, len(segments) == len(offsets) + 1 and segments[0] == 0)
            _expect(tensor, (counts >= 0).all() and segments[-1] == len(indices))
            _expect(tensor, ((indices >= 0) & (indices < extent)).all())
            offsets = offsets.repeat(counts) + indices * stride
    _expect(tensor, len(offsets) * tensor.dtype.itemsize <= len(data))
    dense = np.zeros(tensor.size, tensor.dtype)
    dense[offsets] = np.frombuffer(data, tensor.dtype, len(offsets))
    return dense.tobytes()


def compress(tensor: Tensor, order: tuple[int, ...], blocks: Mapping[int, int]) -> Tensor:
    """The constant with its axes walked in `order`, the last of them as CSR over whole blocks.

    `blocks` gives a size for some axes, in rising order of axis. Each size divides its axis.
    """
    rank = len(tensor.shape)
    inner = [blocks.get(axis, 1) for axis in range(rank)]
    outer = [extent // size for extent, size in zip(tensor.shape, inner, strict=True)]
    split = tensor.array.reshape([n for pair in zip(outer, inner, strict=True) for n in pair])
    walked = split.transpose([2 * axis for axis in order] + list(range(1, 2 * rank, 2)))
    tiles = walked.reshape(-1, outer[order[-1]], math.prod(inner))
    kept = tiles.any(axis=2)
    segments = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    levels = [
        *(schema.DimensionMetadataT(_DENSE, outer[axis]) for axis in order[:-1]),
        schema.DimensionMetadataT(_CSR, 0, *_vector(segments), *_vector(np.nonzero(kept)[1])),
        *(schema.DimensionMetadataT(_DENSE, size) for size in blocks.values()),
    ]
    traversal = np.array([*order, *range(rank, len(levels))], np.int32)
    parameters = schema.SparsityParametersT(traversal, np.array(list(blocks), np.int32), levels)
    return replace(tensor, data=tiles[kept].tobytes(), sparsity=parameters)


def stored_bytes(tensor: Tensor) -> int:
    """The bytes of a sparse tensor's values and indices."""
    levels = [level for level in tensor.sparsity.dimMetadata or () if level.format == _CSR]
    vectors = [v for level in levels for v in (level.arraySegments, level.arrayIndices) if v]
    return len(tensor.data or b"") + sum(v.values.nbytes for v in vectors if v.values is not None)


def _levels(tensor: Tensor) -> list[tuple[Any, int, int]]:
    """Each level's metadata, its extent, and the step that one child makes in the dense tensor."""
    parameters, extents = tensor.sparsity, list(tensor.shape)
    order, axes = (_numbers(v).tolist() for v in (parameters.traversalOrder, parameters.blockMap))
    levels, rank = parameters.dimMetadata or [], len(extents)
    _expect(tensor, sorted(order) == list(range(rank + len(axes))) and len(levels) == len(order))
    _expect(tensor, tensor.size and len(set(axes) & set(range(rank))) == len(axes))
    strides = [math.prod(extents[axis + 1 :]) for axis in range(rank)]
    for number, axis in enumerate(axes):
        size = levels[order.index(rank + number)].denseSize
        _expect(tensor, size > 0)
        if extents[axis] % size:
            raise SparseError(
                f"Tensor {tensor.index} is stored in blocks of {size}, which do not divide its "
                f"dimension of {extents[axis]}: the converter has lost the last weights. Give the "
                "dense file, converted without Optimize.EXPERIMENTAL_SPARSITY."
            )
        extents.append(size)
        strides.append(strides[axis])
        extents[axis] //= size
        strides[axis] *= size
    return [(level, extents[d], strides[d]) for level, d in zip(levels, order, strict=True)]


def _numbers(vector: NDArray[Any] | None) -> NDArray[np.int32]:
    return np.asarray(() if vector is None else vector, np.int32)


def _vector(values: NDArray[Any]) -> tuple[int, Any]:
    """The narrowest member of the SparseIndexVector union that holds the values."""
    largest = values.max(initial=0)
    name = "Uint8" if largest < 1 << 8 else "Uint16" if largest < 1 << 16 else "Int32"
    vector = getattr(schema, f"{name}VectorT")(values.astype(name.lower()))
    return getattr(schema.SparseIndexVector, f"{name}Vector"), vector


def _expect(tensor: Tensor, condition: object) -> None:
    if not condition:
        raise damaged(f"the sparse indices of tensor {tensor.index} do not fit its shape or values")
