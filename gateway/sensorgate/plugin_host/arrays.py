"""MessagePack with numeric arrays in it. Nothing here can run code, as unpickling could."""

from typing import Any

import msgspec
import numpy as np

_ARRAY = 1
_NUMERIC = "biufc"


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC:
        return msgspec.msgpack.Ext(
            _ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes()))
        )
    raise NotImplementedError(
        f"only numeric arrays and JSON values can be stored, not {type(value).__name__}"
    )


def _decode(code: int, data: memoryview) -> Any:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, list[int], bytearray])
    return np.frombuffer(content, dtype).reshape(shape)


def pack(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode)


def unpack(data: bytes, kind: Any = Any) -> Any:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_decode)
