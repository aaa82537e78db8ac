"""Reads a pickle of NumPy arrays and plain data, without running anything that it names."""

import io
import pickle
import pickletools
from typing import Any

import numpy as np

from atlas_core.errors import AtlasError

MAX_OPCODES = 1_000_000
NUMPY_MODULES = ("numpy", "numpy.core", "numpy._core")


def unpickle_arrays(content: bytes) -> dict[str, Any]:
    """Return the dict that a pickle holds. Arrays are rebuilt here, from their bytes."""
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
            # The unpickler would take memory for every memo up to the index that a PUT names.
            if count > MAX_OPCODES or ("PUT" in opcode.name and int(argument or 0) > MAX_OPCODES):
                raise AtlasError(f"more than the limit of {MAX_OPCODES} items; store arrays")
        data = _Unpickler(io.BytesIO(content)).load()
        if not isinstance(data, dict):
            raise AtlasError("the pickle does not hold a dict")
        return {key: item.array if isinstance(item, _Array) else item for key, item in data.items()}
    except AtlasError:
        raise
    except Exception as error:  # pickle documents no closed list of errors for a damaged file
        raise AtlasError(f"not a pickle of arrays, or one that is cut short: {error}") from None


class _Dtype:
    """Stands for `numpy.dtype`, whose own unpickling trusts the flags in the file."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands for `numpy.ndarray`. An array of objects becomes a list."""

    def __init__(self, *_: object) -> None:
        self.array: Any = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, data = state[-4:]
        order = "F" if is_fortran else "C"
        self.array = data if isinstance(data, list) else _from_buffer(data, kind, shape, order)


def _from_buffer(data: bytes, kind: _Dtype, shape: tuple[int, ...] = (), order: Any = "C") -> Any:
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_ins: dict[str, Any] = {}
        if module.removesuffix(".multiarray").removesuffix(".numeric") in NUMPY_MODULES:
            stand_ins = {
                "dtype": _Dtype,
                "ndarray": _Array,
                "_reconstruct": _Array,
                "_frombuffer": lambda *arguments: _from_buffer(*arguments),
                "scalar": lambda kind, data: _from_buffer(data, kind).item(),
            }
        elif module == "_codecs":  # how protocol 2 stores bytes
            stand_ins = {"encode": lambda text, _: text.encode("latin_1")}
        if name not in stand_ins:
            raise AtlasError(
                f"the pickle asks for {f'{module}.{name}'[:80]!r}, which could run code; "
                "only NumPy arrays and plain data are read"
            )
        return stand_ins[name]
