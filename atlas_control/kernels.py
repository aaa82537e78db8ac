"""Compiles the control loop's small array functions with numba.

At these sizes a numpy call costs far more than its arithmetic, and a kernel joins many into one.
Returning an array costs as much as a call, so kernels fill arrays that last from tick to tick.

A kernel is compiled for its annotated types as its module is imported, and refuses all others, so
nothing compiles while a robot is up. The machine code is cached beside Python's bytecode.
Loading it takes a second and 150 MB, so of the nodes only the controller imports any.
"""

import inspect
import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Indices, Mask
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import POSITION, TORQUE, VELOCITY
from atlas_core.robot import GRAVITY

Vector: TypeAlias = Annotated[Floats, types.Array(types.float64, 1, "A", readonly=True)]
Matrix: TypeAlias = Annotated[Floats, types.Array(types.float64, 2, "A", readonly=True)]
IndexVector: TypeAlias = Annotated[Indices, types.Array(types.intp, 1, "A", readonly=True)]
MaskVector: TypeAlias = Annotated[Mask, types.Array(types.boolean, 1, "A", readonly=True)]
# These are contiguous, and may be changed in place.
OutVector: TypeAlias = Annotated[Floats, types.float64[::1]]
OutMatrix: TypeAlias = Annotated[Floats, types.float64[:, ::1]]
OutMatrices: TypeAlias = Annotated[Floats, types.float64[:, :, ::1]]
OutIntegers: TypeAlias = Annotated[NDArray[np.intc], types.intc[::1]]

SCALARS = {bool: types.boolean, int: types.intp, float: types.float64, complex: types.complex128}
# Reordered sums can use SIMD. Infinity and not-a-number stay, and x / 0 is as in numpy.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# numba's cache looks at a kernel's own file alone, but kernels call those of other files.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
_FROM_THE_CORE = repr((GRAVITY, POSITION, VELOCITY, TORQUE)).encode()
_CHECKSUM = f"{zlib.crc32(_FROM_THE_CORE + b''.join(s for s in _SOURCES if b'kernel' in s)):x}"

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function of scalars, the arrays above, and plain tuples of these.

    `named[:]` makes a plain tuple of a named one.
    """
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    function.__qualname__ += f"_{_CHECKSUM}"  # which names its cache
    try:
        compiled = numba.njit([signature], cache=True, **OPTIONS)(function)
    except RuntimeError as error:  # without a cache, a restarted controller would come too late
        raise AtlasError(f"{error}. Set NUMBA_CACHE_DIR to a folder that you may write") from None
    if compiled is not function and compiled.stats.cache_misses:  # unless NUMBA_DISABLE_JIT
        _announce()
        for path in Path(str(compiled.stats.cache_path)).glob("*.nb[ci]"):
            if _CHECKSUM not in path.name:
                path.unlink(missing_ok=True)
    return cast(Function, compiled)


def in_kernels(function: Function) -> Function:
    """Let kernels call a function. That spares it a cache of its own, which takes time to load."""
    return register_jitable(**OPTIONS)(function)


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning(
        "compiling whole-body control, once; it takes half a minute"
    )


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(part) for part in get_args(hint)])
    return SCALARS.get(hint) or hint.__metadata__[0]
