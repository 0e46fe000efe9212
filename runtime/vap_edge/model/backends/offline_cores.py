"""Loading ONNX Runtime on an ARM board whose power mode has turned some cores off.

Before 1.27, which needs Python 3.11, it learns the cores from Linux's list of those that are `present`. If
any of them is off, it overruns a table as its library loads, and the process aborts. It has no setting for
that. So we load a copy of the library, held in memory, in which the name of that list is `online`.
"""

import importlib.machinery
import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from vap_edge.errors import BackendError

_PRESENT, _ONLINE = (Path("/sys/devices/system/cpu", name) for name in ("present", "online"))
_EXTENSION = "onnxruntime.capi.onnxruntime_pybind11_state"
_MENDED_IN = (1, 27)


def prepare_onnx_runtime() -> None:
    """Call before importing it. This does nothing unless that import would abort."""
    if platform.machine() != "aarch64" or _EXTENSION in sys.modules:
        return
    try:
        present, online = _PRESENT.read_text().strip(), _ONLINE.read_text().strip()
        version = importlib.metadata.version("onnxruntime")
    except (OSError, importlib.metadata.PackageNotFoundError):  # not Linux, or a build that we don't know
        return
    if present == online or tuple(map(int, version.split(".")[:2])) >= _MENDED_IN:
        return
    try:
        # The table has a row for each core and is indexed by their numbers, so a gap overruns it too.
        if not re.fullmatch(r"0(-\d+)?", online):
            raise ImportError("there is a gap in their numbers")
        load_with_online_cores()
    except (ImportError, OSError) as error:
        raise BackendError(
            f"ONNX Runtime {version} cannot start with only cores {online} of {present} on ({error}): turn "
            "them all on (on a Jetson: firmware_configs/jetson/power-mode max), or use Python 3.11 or later "
            "with onnxruntime 1.27 or later"
        ) from error


def load_with_online_cores() -> None:
    """Load the altered copy under the library's own name, where `import onnxruntime` will find it."""
    file = _EXTENSION.replace(".", "/") + importlib.machinery.EXTENSION_SUFFIXES[0]
    original = Path(str(importlib.metadata.distribution("onnxruntime").locate_file(file)))
    library, wrong = original.read_bytes(), bytes(_PRESENT) + b"\0"
    if wrong not in library:
        raise ImportError(f"its library does not name {_PRESENT}")
    with os.fdopen(os.memfd_create("onnxruntime"), "wb") as copy, tempfile.TemporaryDirectory() as folder:
        copy.write(library.replace(wrong, bytes(_ONLINE).ljust(len(wrong), b"\0")))
        copy.flush()
        # It looks for its other libraries beside itself.
        for path in original.parent.iterdir():
            Path(folder, path.name).symlink_to(f"/proc/self/fd/{copy.fileno()}" if path == original else path)
        spec = importlib.util.spec_from_file_location(_EXTENSION, Path(folder, original.name))
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    sys.modules[_EXTENSION] = module
