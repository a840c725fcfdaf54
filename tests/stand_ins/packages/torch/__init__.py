"""As much of torch as the worker uses, with a device whose work is asynchronous.

`torch.work(seconds)` queues a kernel and returns at once. Every wait for the device is logged.
"""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = "0.0+stand.in"
__config__ = SimpleNamespace(show=lambda: "")
version = SimpleNamespace(cuda=os.environ.get("STAND_IN_CUDA", "12.8"), debug=False)
nn = SimpleNamespace(functional=None, Module=type("Module", (), {}))
optim = SimpleNamespace(Optimizer=type("Optimizer", (), {}))
Generator = type("Generator", (), {})
default_generator = SimpleNamespace(manual_seed=lambda seed: None)
manual_seed = default_generator.manual_seed
int8, uint8, float32, float64 = np.int8, np.uint8, np.float32, np.float64
_state = SimpleNamespace(threads=1, busy_from=0.0, busy_until=0.0, traced=None, peak=0)
_uuid = os.environ["CUDA_VISIBLE_DEVICES"]
card = Path(os.environ["STAND_IN_GPUS"], _uuid[4:5])


def set_num_threads(threads):
    _state.threads = threads


def get_num_threads():
    return _state.threads


class Tensor:
    """Holds its bytes, and is never computed on."""

    layout = None

    def __init__(self, array):
        self._array = array

    def __setitem__(self, index, value):
        self._array[index] = value

    def numel(self):
        return self._array.size

    def element_size(self):
        return self._array.itemsize

    def data_ptr(self):
        return self._array.ctypes.data

    @property
    def dtype(self):
        return self._array.dtype

    @property
    def data(self):
        return self

    def new_empty(self, count):
        return Tensor(np.empty(count, self.dtype))

    def _itself(self, *_):
        return self

    to = as_strided = copy_ = view = detach = requires_grad_ = item = _itself

    def zero_(self):
        work(0.002)


strided = object()


def empty(count, dtype, device):
    return Tensor(np.empty(count, dtype))


def full(shape, value, dtype, device):
    return empty(shape, dtype, device)


def ones(count, device):
    others = [each for each in (card / "contexts").iterdir() if Path("/proc", each.name).exists()]
    if others and _reads("mode") == "3":
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
    (card / "contexts" / str(os.getpid())).touch()
    return empty(count, float32, device)


def _reads(name):
    return (card / name).read_text() if (card / name).exists() else ""


def work(seconds, kernel="stand_in_kernel"):
    if _state.traced is not None:
        span = SimpleNamespace(elapsed_us=lambda: 1e6 * seconds)
        event = SimpleNamespace(name=kernel, device_type="DeviceType.CUDA", time_range=span)
        _state.traced.append(event)
    now = time.perf_counter()
    if _state.busy_until < now:
        _state.busy_from = now
    _state.busy_until = max(now, _state.busy_until) + seconds


def borrow(size):
    """Allocates so many bytes on the device, and frees them."""
    _state.peak = max(_state.peak, size)


def topk(x, dim, k):
    work(0.001)


def _synchronize():
    if _reads("lost"):
        raise RuntimeError("CUDA error: unspecified launch failure")
    if _state.busy_until > time.perf_counter():
        with (card / "activity").open("a") as log:
            print(os.getpid(), _state.busy_from, _state.busy_until, file=log)
        time.sleep(max(0, _state.busy_until - time.perf_counter()))


class _Event:
    def __init__(self, enable_timing):
        self._at = None

    def record(self):
        ready = time.perf_counter() + float(os.environ.get("STAND_IN_EVENT_SECONDS", 0))
        while time.perf_counter() < ready:
            pass
        self._at = max(time.perf_counter(), _state.busy_until)

    def elapsed_time(self, end):
        assert end._at <= time.perf_counter(), "the event was read before it happened"
        return 1000 * (end._at - self._at)


@contextmanager
def _profile():
    events = _state.traced = []
    yield SimpleNamespace(events=lambda: events)
    _state.traced = None


profiler = SimpleNamespace(profile=_profile)
cuda = SimpleNamespace(
    reset_peak_memory_stats=lambda: setattr(_state, "peak", 0),
    memory_allocated=lambda: 0,
    max_memory_allocated=lambda: _state.peak,
    memory_stats=lambda: {
        "requested_bytes.all.current": 0,
        "requested_bytes.all.peak": _state.peak,
    },
    is_available=lambda: bool(_uuid),
    get_device_properties=lambda index: SimpleNamespace(
        name="Stand-in", major=9, uuid=os.environ.get("STAND_IN_OPENS", _uuid[4:])
    ),
    synchronize=_synchronize,
    Event=_Event,
    _sleep=lambda cycles: work(cycles / 2e9),
    manual_seed=lambda seed: None,
    empty_cache=lambda: None,
)
