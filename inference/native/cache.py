"""Compile with Numba and keep the result on disk, beside PyTensor's own compiled code.

Numba's usual cache looks only at a function's own file, and would serve stale code after a helper changed.
The key used here covers the helpers too.
"""

import inspect
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import pytensor
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS


@cache
def source_key(file: str) -> str:
    sources = [Path(file), *sorted(Path(__file__).parent.glob("*.py"))]
    return sha256(b"".join(source.read_bytes() for source in sources) + pytensor.__version__.encode()).hexdigest()


def compiled(function: Callable[..., Any]) -> Any:
    """`numba.njit`, cached, with the GIL released so that threads run in parallel."""
    CACHED_SRC_FUNCTIONS[function] = source_key(inspect.getfile(function))
    return numba.njit(function, cache=True, nogil=True, error_model="numpy")


def c_callback(function: Callable[..., Any], signature: Any, key: str | None) -> Any:
    """`numba.cfunc`, cached unless `key` is None."""
    if key is not None:
        CACHED_SRC_FUNCTIONS[function] = key
    return numba.cfunc(signature, cache=key is not None, error_model="numpy")(function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that compiled code can call, and that stays plain Python for other callers.

    It may not allocate. Its arrays are then not reference-counted, which would cost more than its arithmetic.
    """
    return numba.extending.register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
