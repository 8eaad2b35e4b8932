"""A connection to a worker process, on which a column travels without a copy, and does not come back unchanged.

So a step's result shares with its input the columns that it left alone, as it does within one process.
"""

import io
import os
import pickle
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_LARGE = 2**14


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, shared: Sequence[np.ndarray]) -> None:
        super().__init__(file, protocol=5)
        self.arrays = list(shared)
        self._places = {id(array): place for place, array in enumerate(shared)}

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is not np.ndarray or obj.nbytes < _LARGE or obj.ndim > 1 or obj.dtype.kind not in "fiub":
            return None
        if self._places.setdefault(id(obj), len(self.arrays)) == len(self.arrays):
            self.arrays.append(obj)
        return self._places[id(obj)]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, arrays: Sequence[np.ndarray]) -> None:
        super().__init__(file)
        self._arrays = arrays

    def persistent_load(self, pid: int) -> np.ndarray:
        return self._arrays[pid]


def send(pipe: Connection, value: Any, shared: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
    """`shared` are arrays that the other side has too. Returns those, and the ones that it has now."""
    pickler = _Pickler(rest := io.BytesIO(), shared)
    pickler.dump(value)
    new = pickler.arrays[len(shared) :]
    pipe.send((rest.getvalue(), [(len(array), array.dtype.str) for array in new]))
    for array in new:
        unsent = np.ascontiguousarray(array).data.cast("B")
        while unsent:
            unsent = unsent[os.write(pipe.fileno(), unsent) :]
    return pickler.arrays


def receive(pipe: Connection, shared: Sequence[np.ndarray] = ()) -> tuple[Any, list[np.ndarray]]:
    """The value, and the arrays that both sides now have."""
    rest, shapes = pipe.recv()
    arrays = [*shared, *(np.empty(size, dtype) for size, dtype in shapes)]
    for array in arrays[len(shared) :]:
        unread = array.data.cast("B")
        while unread:
            if not (count := os.readv(pipe.fileno(), [unread])):
                raise EOFError
            unread = unread[count:]
    return _Unpickler(io.BytesIO(rest), arrays).load(), arrays
