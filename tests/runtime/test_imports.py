import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEAVY = {"torch", "torchaudio", "transformers", "onnx"}
# The runtime's packages and modules, lowest first. Each may import only those on earlier rows.
LAYERS = [
    "errors messages",
    "requests logs audio model",
    "config labels ipc",
    "hearing turns spedo",
    "listeners words",
    "status",
    "pipeline",
    "sources pipecat",
    "tape loudspeaker transcriber ros",
    "service",
    "tools",
    "cli",
    "demo __init__ __main__",
]


def modules_imported_by(path):
    """Wherever in the file, so lazy imports and those for types count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported(folder):
    paths = (ROOT / folder).rglob("*.py")
    return {name.partition(".")[0] for path in paths for name in modules_imported_by(path)}


def python(code):
    return subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True).stdout


def test_imports_go_from_export_to_bench_to_runtime():
    assert "numpy" in imported("runtime")
    assert not imported("runtime") & {"vap_edge_bench", "vap_edge_export", *HEAVY}
    assert "vap_edge_export" not in imported("benchmarks")


def test_no_layer_of_the_runtime_imports_upwards():
    package = ROOT / "runtime/vap_edge"
    heights = {name: height for height, row in enumerate(LAYERS) for name in row.split()}
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in modules_imported_by(path) if name.startswith("vap_edge.")}
        assert [name for name in used - {layer} if heights[name] >= heights[layer]] == [], path


def test_the_runtime_works_with_torch_and_every_extra_absent():
    output = python(f"""
import importlib, pkgutil, re, sys
sys.modules.update(dict.fromkeys({[*HEAVY, "alsaaudio", "scipy"]}))
import numpy, vap_edge, vap_edge_bench.cli
for module in pkgutil.walk_packages(vap_edge.__path__, "vap_edge."):
    if not re.search("__main__$|tensorrt|pipecat|ros.(node|process)$", module.name):
        importlib.import_module(module.name)
print(vap_edge.Pipeline().push(numpy.zeros(16000, "int16"))[-1].t)
""")
    assert output == "1.0\n"


@pytest.mark.parametrize(
    "code",
    [
        "from vap_edge import AsyncClient, subscribe",
        "from vap_edge.cli import main; main(['--help'])",
        "from vap_edge_bench.cli import main; main(['--help'])",
    ],
)
def test_help_and_socket_clients_do_not_wait_for_numpy(code):
    assert python(f"{code}; import sys; print('numpy' in sys.modules)").endswith("False\n")
