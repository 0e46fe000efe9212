"""Our code runs only against the stand-in's TensorRT API, so that is checked against the real bindings.

They import beside empty libraries of the right names. Nothing can run, but names and signatures are real.
"""

import ast
import enum
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.gpu import tensorrt

ROOT = Path(__file__).parents[3]
SYMBOLS = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
    createNvOnnxParser_INTERNAL createNvOnnxParserRefitter_INTERNAL getBuilderPluginRegistry getPluginRegistry
    getNvOnnxParserVersion initLibNvInferPlugins"""
LOOK_UP = """
import json, operator, sys, tensorrt_bindings as trt
found = {name: operator.attrgetter(name)(trt) for name in sys.argv[1:]}
print(json.dumps({n: [callable(o), o.__doc__] for n, o in found.items()} | {"version": trt.__version__}))
"""
# The bindings' spellings of the types that the stand-in asks for.
ALIASES = {"SupportsInt": "int", "buffer": "bytes", "Buffer": "bytes", "IParserError": "ParserError"}


def surface(owner=tensorrt, prefix=""):
    """Each public class, member and constructor of the stand-in, by dotted name."""
    members = owner.__members__ if isinstance(owner, enum.EnumMeta) else vars(owner)
    for name, member in members.items():
        ours = isinstance(member, type) and member.__module__ == tensorrt.__name__
        if (ours or prefix) and (name == "__init__" or not name.startswith("_")):
            yield prefix + name, member
            if ours:
                yield from surface(member, f"{prefix}{name}.")


def type_name(text):
    name = re.split(r"[.:]", text.strip())[-1]
    return ALIASES.get(name, name)


def overloads(docstring):
    """The required and the optional (name, type) parameters after `self`, and the result, of each."""
    for listed, result in re.findall(
        r"^(?:\d+\. )?\w+\(self: [^,)]+(.*)\) -> (\S+)$", docstring, re.MULTILINE
    ):
        parameters = re.findall(r", (\w+): ([\w.:]+)( =)?", listed)
        required = sum(not default for _, _, default in parameters)
        yield [(name, type_name(kind)) for name, kind, _ in parameters], required, type_name(result)


@pytest.mark.parametrize("release", ["10.3", "11.4"])
def test_every_name_and_argument_list_is_real(release, tmp_path):
    bindings = Path(sys.prefix, "tensorrt-bindings", release)
    if not (bindings / "tensorrt_bindings").is_dir():
        pytest.skip(f"run `make tensorrt-bindings` (x86-64, Python 3.12 or older) to check against {release}")
    (tmp_path / "empty.c").write_text(
        "".join(f"void *{name}(void) {{ return 0; }}\n" for name in SYMBOLS.split())
    )
    for stem in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        name = f"lib{stem}.so.{release[:2]}"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "empty.c", f"-Wl,-soname,{name}", "-o", name],
            cwd=tmp_path,
            check=True,
        )
    ours = dict(surface())
    env = os.environ | {"PYTHONPATH": str(bindings), "LD_LIBRARY_PATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", LOOK_UP, *ours], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    real = json.loads(result.stdout)
    assert real["version"].startswith(release)
    assert {"IExecutionContext.execute_async_v3", "ILogger.Severity.ERROR", "Builder.__init__"} <= ours.keys()
    for name, member in ours.items():
        is_callable, docstring = real[name]
        assert is_callable == callable(member), name
        if inspect.isfunction(member):
            signature = inspect.signature(member)
            given = [(p.name, p.annotation.__name__) for p in list(signature.parameters.values())[1:]]
            returned = getattr(signature.return_annotation, "__name__", "None")
            assert any(
                parameters[: len(given)] == given and len(given) >= required and result == returned
                for parameters, required, result in overloads(docstring)
            ), (name, docstring)


def test_the_source_names_nothing_that_the_stand_in_lacks():
    used = {
        ast.unparse(node).removeprefix("trt.")
        for path in ROOT.glob("[re]*/vap_edge*/**/tensorrt/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and re.fullmatch(r"trt(\.[A-Z]\w*)+", ast.unparse(node))
    }
    assert {"Builder", "Runtime"} <= used <= dict(surface()).keys()
