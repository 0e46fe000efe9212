"""From an ONNX graph to a serialized engine, with only the calls that TensorRT 10.3 to 11 share."""

from typing import NamedTuple

from vap_edge.errors import BackendError
from vap_edge.model.backends.tensorrt.library import Library

# The default is all of the GPU's memory, which on a Jetson is the whole system's.
_WORKSPACE_BYTES = 1 << 30
_REMEDY = "free some memory, or export the model with another --precision"


class Built(NamedTuple):
    plan: bytes
    timing_cache: bytes


def build_engine(library: Library, graph: bytes, timing_cache: bytes = b"") -> Built:
    """The build is strongly typed: each layer keeps the precision that is written in the graph."""
    trt, checked = library.trt, library.checked
    try:
        builder = trt.Builder(library.logger)
    except TypeError:  # how the bindings say that the constructor gave nothing
        checked(None, "start", "check the GPU's driver")
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = checked(builder.create_network(flags), "create a network", _REMEDY)
    parser = trt.OnnxParser(network, library.logger)
    if not parser.parse(graph):
        logged = library.take_errors()
        reasons = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise BackendError(f"TensorRT could not read the graph ({reasons or logged}): export the model again")

    config = checked(builder.create_builder_config(), "configure the build", _REMEDY)
    config.clear_flag(trt.BuilderFlag.TF32)  # which would give fp32 products a 10-bit mantissa
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    config.max_aux_streams = 0
    cache = config.create_timing_cache(timing_cache)
    if cache is None or not config.set_timing_cache(cache, False):
        # It is damaged, or from another GPU or release. Starting afresh costs only time.
        library.take_errors()
        cache = checked(config.create_timing_cache(b""), "create a timing cache", _REMEDY)
        checked(config.set_timing_cache(cache, False), "use a timing cache", _REMEDY)
    plan = checked(builder.build_serialized_network(network, config), "build the engine", _REMEDY)
    return Built(bytes(plan), bytes(checked(cache.serialize(), "save its timing cache", _REMEDY)))
