"""How candle names its types, and passes shapes to its kernels."""

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

TYPES = {
    "u8": np.uint8,
    "u32": np.uint32,
    "i32": np.int32,
    "i64": np.int64,
    "f8_e4m3": float8_e4m3fn,
    "bf16": bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}


def sizes(*values: int) -> list[np.uint64]:
    return [np.uint64(value) for value in values]


def strides(view: np.ndarray) -> list[int]:
    return [stride // view.itemsize for stride in view.strides]


def layout(*views: np.ndarray) -> np.ndarray:
    """The shape that the views share, and then the strides of each."""
    return np.array([*views[0].shape, *(stride for view in views for stride in strides(view))], np.uint64)


def header(*views: np.ndarray) -> list[np.uint64 | np.ndarray]:
    """The first three arguments of a kernel that works element by element."""
    return [*sizes(views[0].size, views[0].ndim), layout(*views)]
