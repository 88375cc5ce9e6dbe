"""Exchanging GPU memory with CuPy, JAX, PyTorch and others, without a copy."""

from typing import Any

from gna import _core
from gna.base.errors import DeviceError
from gna.graph.axes import AxesLike, resolve_axes

_HOST, _CUDA = 1, 2
LEGACY_STREAM = 1


def _devices() -> dict[str, tuple[int, int]]:
    return {"cpu": (_HOST, 0), "cuda": (_CUDA, _core.first_gpu())}


def device_of(output: _core.Output) -> tuple[int, int]:
    return _devices()[output.side()]


def lend(output: _core.Output, device: tuple[int, int] | None, copy: bool | None) -> Any:
    """The values are complete when this returns, so any stream may read them."""
    wanted = device_of(output) if device is None else (int(device[0]), int(device[1]))
    if wanted not in _devices().values():
        raise BufferError(f"gna has no memory on the DLPack device {wanted}.")
    if copy is False and wanted != device_of(output):
        raise BufferError(f'"{output.name}" is on the other device, and would need a copy.')
    side = _core.Device.cuda if wanted == _devices()["cuda"] else _core.Device.cpu
    return _core.lend(output, side, bool(copy))


def is_on_gpu(values: Any) -> bool:
    """Whether it is another library's array in GPU memory."""
    foreign = hasattr(values, "__dlpack_device__") and hasattr(values, "ndim")
    foreign = foreign and not isinstance(getattr(values, "_raw", None), _core.Output)
    return foreign and values.__dlpack_device__()[0] == _CUDA


def borrow(values: Any, axes: AxesLike, name: str, settable: bool) -> _core.Output:
    what = f'"{name}"' if name else "An array on the GPU"
    _, usable, reason, _ = _core.device_info()
    if not usable:
        raise DeviceError(f"{what} cannot be used: {reason}")
    resolved = [axis._raw for axis in resolve_axes(axes, tuple(values.shape), what)]
    return _core.borrow(values.__dlpack__(stream=LEGACY_STREAM), resolved, name, settable)
