"""A GPU in ordinary memory, behind the parts of `pycuda.driver` and libcuda that we use.

It is stricter than a real one. Nothing on a stream happens until it is waited for, fresh memory holds NaN,
and any use of freed memory, or of the GPU from a thread that has not pushed its context, fails the test.
"""

import builtins
import ctypes
import itertools
import threading
import time
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np

failing = set()
"""Names of the calls that are to fail."""
calls = Counter()
event_flags = SimpleNamespace(BLOCKING_SYNC=1)
gpu_name = "Simulated GPU"

_thread = threading.local()
_handles = itertools.count(1 << 40)  # too wide for a C int, as real ones are
_memory = {}
_graphs = {}
_streams = weakref.WeakValueDictionary()


class Error(Exception):
    pass


class MemoryError(Error, builtins.MemoryError):
    pass


def held():
    """How many allocations, graphs and streams exist."""
    return len(_memory) + len(_graphs) + len(_streams)


def _call(name, needs_context=True):
    assert Context.get_current() or not needs_context, f"{name} with no current context"
    calls[name] += 1
    if name in failing:
        raise (MemoryError if name in ("mem_alloc", "pagelocked_zeros") else Error)(f"{name} failed")


def init():
    _call("init", needs_context=False)


class Context:
    @staticmethod
    def get_current():
        return getattr(_thread, "depth", 0) or None

    def push(self):
        _thread.depth = getattr(_thread, "depth", 0) + 1

    def pop(self):
        _thread.depth -= 1


class Device:
    def __init__(self, ordinal):
        assert ordinal == 0

    def name(self):
        return gpu_name

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class DeviceAllocation:
    def __init__(self, size):
        assert size > 0
        self._block = np.full(size + 256, 0xFF, np.uint8)
        self._address = -(-self._block.ctypes.data // 256) * 256
        _memory[self._address] = size, self._block

    def __int__(self):
        return self._address

    def free(self):
        assert Context.get_current()
        del _memory[self._address]


class PagelockedHostAllocation(DeviceAllocation):
    pass


def mem_alloc(size):
    _call("mem_alloc")
    return DeviceAllocation(size)


def pagelocked_zeros(count, dtype):
    _call("pagelocked_zeros")
    dtype = np.dtype(dtype)
    owner = PagelockedHostAllocation(count * dtype.itemsize)
    owner.__array_interface__ = {"shape": (count,), "typestr": dtype.str, "data": (int(owner), False)}
    array = np.asarray(owner)
    array.fill(0)
    return array


def _is_allocated(address, size):
    return any(start <= address <= start + length - size for start, (length, _) in list(_memory.items()))


def _copy(stream, target, source, size):
    def work():
        assert _is_allocated(target, size)
        assert _is_allocated(source, size)
        ctypes.memmove(target, source, size)

    stream.put(work)


def memcpy_htod_async(target, array, stream):
    _call("memcpy_htod_async")
    if isinstance(array.base, PagelockedHostAllocation):
        _copy(stream, target, array.ctypes.data, array.nbytes)
    else:
        staged = array.tobytes()
        assert _is_allocated(target, len(staged))
        stream.put(lambda: ctypes.memmove(target, staged, len(staged)))


def memcpy_dtoh_async(array, source, stream):
    _call("memcpy_dtoh_async")
    _copy(stream, array.ctypes.data, source, array.nbytes)


def memcpy_dtod_async(target, source, size, stream):
    _call("memcpy_dtod_async")
    _copy(stream, target, source, size)


class Stream:
    def __init__(self, flags):
        _call("Stream")
        self.handle = next(_handles)
        self.queue, self.captured, self.spoiled = [], None, False
        _streams[self.handle] = self

    def put(self, work):
        (self.queue if self.captured is None else self.captured).append(work)

    def synchronize(self):
        _call("synchronize")
        assert self.captured is None, "the stream is still capturing"
        while self.queue:
            self.queue.pop(0)()


class Event:
    def __init__(self, flags):
        _call("Event")

    def record(self, stream):
        _call("record")
        self._stream = stream.handle
        stream.put(lambda: setattr(self, "_time", time.perf_counter()))

    def synchronize(self):
        _streams[self._stream].synchronize()

    def time_till(self, end):
        _call("time_till")
        return 1000 * (end._time - self._time)


libcuda = SimpleNamespace()
"""Real C function pointers, so that arguments are converted as they would be for the driver."""


def _driver_function(*types):
    def register(function):
        def guarded(*arguments):
            try:
                _call(function.__name__)
                return function(*arguments) or 0
            except Exception:  # which can't cross C
                return 999

        setattr(libcuda, function.__name__, ctypes.CFUNCTYPE(ctypes.c_int, *types)(guarded))

    return register


_HANDLE, _RESULT = ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p)


def _new_graph(result, work):
    result[0] = next(_handles)
    _graphs[result[0]] = work


@_driver_function(_HANDLE, ctypes.c_int)
def cuStreamBeginCapture_v2(stream, _mode):
    _streams[stream].captured, _streams[stream].spoiled = [], False


@_driver_function(_HANDLE, _RESULT)
def cuStreamEndCapture(handle, graph):
    stream = _streams[handle]
    work, stream.captured = stream.captured, None
    return 901 if stream.spoiled else _new_graph(graph, work)


@_driver_function(_RESULT, _HANDLE, ctypes.c_ulonglong)
def cuGraphInstantiateWithFlags(executable, graph, _flags):
    _new_graph(executable, _graphs[graph])


@_driver_function(_HANDLE, _HANDLE)
def cuGraphLaunch(executable, stream):
    _streams[stream].queue += _graphs[executable]


@_driver_function(_HANDLE)
def cuGraphDestroy(graph):
    del _graphs[graph]


libcuda.cuGraphExecDestroy = libcuda.cuGraphDestroy


@_driver_function(_HANDLE, _HANDLE, ctypes.c_size_t, _HANDLE)
def cuMemcpyAsync(target, source, size, stream):
    _copy(_streams[stream], target, source, size)


@_driver_function(_HANDLE, ctypes.CFUNCTYPE(None, _HANDLE), _HANDLE)
def cuLaunchHostFunc(stream, function, data):
    _streams[stream].put(lambda: function(data))


@_driver_function(_HANDLE)
def cuStreamSynchronize(handle):
    stream = _streams[handle]
    stream.spoiled = stream.captured is not None
    return 900 if stream.spoiled else stream.synchronize()
