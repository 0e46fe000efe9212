"""A stand-in for `tensorrt` whose engines really compute, on a simulated GPU or a real one.

A plan is the ONNX graph itself. Running it puts three things on the stream: copies from the bound inputs,
ONNX Runtime as a host function, and copies to the bound outputs. All can be captured in a CUDA graph.

Its public names are all that our code may use. Calls are held to their annotations, and test_bindings.py
holds those to the real bindings.
"""

import ctypes
import enum
import functools
import importlib
import inspect
import math

import numpy as np
import onnxruntime as _ort

__version__ = "10.3.0"

_failing = set()
"""Names of the calls that are to fail, and "capture" for an engine that can't be captured."""
_builds = []
"""The network and config of each build."""
_tamper = None
"""If set, it is given each run's outputs by name, and may change them."""
_logger = None
_CACHE = b"timings"


def _strict(cls):
    """Check arguments as pybind does, and fail on request as TensorRT does: log, and return nothing."""

    def checked(method):
        signature = inspect.signature(method)

        @functools.wraps(method)
        def call(self, *arguments, **keywords):
            for name, value in list(signature.bind(self, *arguments, **keywords).arguments.items())[1:]:
                assert isinstance(value, signature.parameters[name].annotation), (
                    method.__name__,
                    name,
                    value,
                )
            name = cls.__name__ if method.__name__ == "__init__" else method.__name__
            if name not in _failing:
                return method(self, *arguments, **keywords)
            _logger.log(ILogger.Severity.ERROR, f"{name} was made\nto fail")
            if method.__name__ == "__init__":
                raise TypeError("pybind11::init(): factory function returned nullptr")
            return False if signature.return_annotation is bool else None

        return call

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, checked(method))
    return cls


def _make(cls, **fields):
    made = cls()
    for name, value in fields.items():
        setattr(made, f"_{name}", value)
    return made


DataType = enum.Enum("DataType", "FLOAT")
BuilderFlag = enum.Enum("BuilderFlag", "TF32")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", "STRONGLY_TYPED")


class ILogger:
    Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR WARNING")

    def __init__(self) -> None:
        global _logger
        _logger = self

    def log(self, severity: Severity, msg: str) -> None:
        raise NotImplementedError


class IHostMemory(bytes):
    pass


class Dims(tuple):
    pass


class INetworkDefinition:
    __slots__ = ("_flags", "_graph")


@_strict
class ParserError:
    def desc(self) -> str:
        return "an operator is unknown"


@_strict
class OnnxParser:
    num_errors = 1

    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network = network

    def parse(self, model: bytes) -> bool:
        self._network._graph = model
        return True

    def get_error(self, index: int) -> ParserError:
        return ParserError()


@_strict
class ITimingCache:
    def serialize(self) -> IHostMemory:
        return IHostMemory(_CACHE)


@_strict
class IBuilderConfig:
    __slots__ = ("_cache", "_flags", "max_aux_streams")

    def clear_flag(self, flag: BuilderFlag) -> None:
        self._flags.discard(flag)

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        assert pool_size > 0

    def create_timing_cache(self, serialized_timing_cache: bytes) -> ITimingCache:
        known = serialized_timing_cache in (b"", _CACHE)
        return _make(ITimingCache, warm=bool(serialized_timing_cache)) if known else None

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        self._cache = cache
        return True


@_strict
class Builder:
    def __init__(self, logger: ILogger) -> None:
        assert logger is _logger

    def create_network(self, flags: int) -> INetworkDefinition:
        return _make(INetworkDefinition, flags=flags)

    def create_builder_config(self) -> IBuilderConfig:
        return _make(IBuilderConfig, flags={BuilderFlag.TF32})

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory:
        _builds.append((network, config))
        return IHostMemory(network._graph)


@_strict
class IExecutionContext:
    def set_tensor_address(self, name: str, memory: int) -> bool:
        assert memory % 256 == 0
        self._addresses[name] = memory
        return name in self._engine._tensors

    def execute_async_v3(self, stream_handle: int) -> bool:
        engine, stream = self._engine, ctypes.c_void_p(stream_handle)
        spans = sorted((self._addresses[name], tensor.nbytes) for name, tensor in engine._tensors.items())
        assert all(start + size <= after for (start, size), (after, _) in zip(spans, spans[1:], strict=False))  # noqa: RUF007
        assert stream_handle, "the default stream"

        def copy(name, inwards):
            tensor = engine._tensors[name]
            ends = [ctypes.c_void_p(tensor.ctypes.data), ctypes.c_void_p(self._addresses[name])]
            target, source = ends if inwards else ends[::-1]
            return engine._driver.cuMemcpyAsync(target, source, ctypes.c_size_t(tensor.nbytes), stream)

        # An engine that waits for its own stream spoils a capture, as those with loops do.
        if "capture" in _failing and engine._driver.cuStreamSynchronize(stream):
            return False
        return not (
            any(copy(name, True) for name in engine._inputs)
            or engine._driver.cuLaunchHostFunc(stream, engine._compute, None)
            or any(copy(name, False) for name in engine._outputs)
        )


@_strict
class ICudaEngine:
    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index: int) -> str:
        return list(self._tensors)[index]

    def get_tensor_shape(self, name: str) -> Dims:
        return Dims(self._tensors[name].shape)

    def get_tensor_dtype(self, name: str) -> DataType:
        return DataType.FLOAT

    def create_execution_context(self) -> IExecutionContext:
        return _make(IExecutionContext, engine=self, addresses={})

    def __del__(self):
        self._pinned.base.free()


@_strict
class Runtime:
    def __init__(self, logger: ILogger) -> None:
        assert logger is _logger

    def deserialize_cuda_engine(self, serialized_engine: bytes) -> ICudaEngine:
        options = _ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.disable_quant_qdq", "1")  # Q/DQ just as it is written
        session = _ort.InferenceSession(serialized_engine, options, providers=["CPUExecutionProvider"])
        inputs, outputs = (
            {t.name: t.shape for t in side} for side in (session.get_inputs(), session.get_outputs())
        )
        shapes = inputs | outputs
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
        pinned = importlib.import_module("pycuda.driver").pagelocked_zeros(int(ends[-1]), np.float32)
        tensors = {
            name: part.reshape(shapes[name])
            for name, part in zip(shapes, np.split(pinned, ends[:-1]), strict=True)
        }

        @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        def compute(_):
            results = session.run(list(outputs), {name: tensors[name] for name in inputs})
            for name, result in zip(outputs, results, strict=True):
                tensors[name][...] = result
            if _tamper:
                _tamper(tensors)

        return _make(
            ICudaEngine,
            inputs=inputs,
            outputs=outputs,
            tensors=tensors,
            pinned=pinned,
            compute=compute,
            driver=ctypes.CDLL("libcuda.so.1"),
        )
