"""Names for array types, and the way from an array to its library."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]  # height, width, and red, green and blue
Array: TypeAlias = Any  # anything that follows the array API standard: numpy or torch

_namespaces: dict[type, Any] = {}


def namespace_of(array: Array) -> Any:
    """The array API namespace of an array. It is cached, since the look-up is slow."""
    if type(array) not in _namespaces:
        _namespaces[type(array)] = array_namespace(array)
    return _namespaces[type(array)]


def as_text(numbers: Iterable[float]) -> str:
    """Format a vector as an XML attribute."""
    return " ".join(repr(float(number)) for number in numbers)


def any_of(values: NDArray[Any]) -> bool:
    """Do what `any` does in a quarter of its time, for the control loops."""
    return bool(np.count_nonzero(values))


def clip(values: ArrayLike, lowest: ArrayLike, highest: ArrayLike) -> Floats:
    """Do what `np.clip` does in a third of its time, for the control loops."""
    return np.minimum(np.maximum(values, lowest), highest)
