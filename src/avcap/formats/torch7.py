"""Reading Lua Torch's binary .t7 format, in which SoundNet was published. Stored functions are skipped, never run."""

import struct
from typing import IO, Any

import numpy as np

NIL, NUMBER, STRING, TABLE, OBJECT, BOOLEAN = range(6)
FUNCTIONS = (6, 7, 8)
ELEMENTS = {
    "Float": "<f4",
    "Cuda": "<f4",
    "Double": "<f8",
    "Long": "<i8",
    "CudaLong": "<i8",
    "Int": "<i4",
    "Byte": "u1",
}


def read_torch7(file: IO[bytes]) -> Any:
    """Tables and objects become dicts, and tensors become arrays."""
    return _Reader(file).value()


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.seen: dict[int, Any] = {}

    def scalar(self, code: str = "i") -> Any:
        return struct.unpack(f"<{code}", self.file.read(struct.calcsize(code)))[0]

    def text(self) -> str:
        return self.file.read(self.scalar()).decode("latin-1")

    def value(self) -> Any:
        kind = self.scalar()
        if kind == NIL:
            return None
        if kind in (NUMBER, BOOLEAN):
            return self.scalar("d" if kind == NUMBER else "i")
        if kind == STRING:
            return self.text()
        if kind not in (TABLE, OBJECT, *FUNCTIONS):
            raise ValueError("it is not a Torch7 file")
        number = self.scalar()  # a shared object is stored once, and later referred to by this number
        if number not in self.seen:
            table: dict[Any, Any] = {}
            self.seen[number] = table
            if kind == TABLE:
                table.update([(self.value(), self.value()) for _ in range(self.scalar())])
            elif kind == OBJECT:
                self.seen[number] = self.object()
            else:  # a function: skip its byte code and its upvalues
                self.text()
                self.value()
        return self.seen[number]

    def object(self) -> Any:
        name = self.text()
        name = self.text() if name.startswith("V ") else name  # a format version may precede the class name
        if name.endswith("Storage"):
            element = np.dtype(ELEMENTS[name.removeprefix("torch.").removesuffix("Storage")])
            return np.frombuffer(self.file.read(self.scalar("q") * element.itemsize), element)
        if not name.endswith("Tensor"):
            return self.value()
        rank = self.scalar()
        shape, strides = ([self.scalar("q") for _ in range(rank)] for _ in range(2))
        first, storage = self.scalar("q") - 1, self.value()
        if storage is None or not rank:
            return np.zeros(0, np.float32)
        size = storage.itemsize
        return np.ndarray(shape, storage.dtype, storage, first * size, [stride * size for stride in strides])
