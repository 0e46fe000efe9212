"""The documented installs, on a Python 3.10 with JetPack 6's pip and system packages.

TensorRT is only a name here. pycuda is a stand-in that, like the real one, is built against NumPy's headers.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.commands import json_lines
from vap_edge.demo import DIALOGUE

ROOT = Path(__file__).parents[2]
PYTHON310 = os.environ.get("PYTHON310") or (sys.executable if sys.version_info[:2] == (3, 10) else None)
SEEDED = ["pip==22.0.2", "setuptools==59.6.0"]
SYSTEM = ["setuptools==59.6.0", "numpy==1.21.5", "packaging==21.3", "wheel==0.37.1"]

pytestmark = pytest.mark.skipif(not PYTHON310, reason="set PYTHON310 to a Python 3.10, as `make test` does")

ENSUREPIP = """
import pathlib, sys
wheels = sorted(map(str, pathlib.Path(__file__).parent.glob("*.whl")))
sys.path[:0] = wheels
from pip._internal.cli.main import main
sys.exit(main(["install", "--no-index", "--no-compile", "--ignore-installed", *wheels]))
"""
PYCUDA = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools", "wheel", "numpy"]\n',
    "setup.py": """
import numpy, pathlib, setuptools
pathlib.Path("pycuda.py").write_text(f"BUILT_AGAINST = {numpy.__version__!r}")
setuptools.setup(name="pycuda", version="9999", py_modules=["pycuda"])
""",
}


class JetPack:
    def __init__(self, folder):
        self.python = folder / "usr/bin/python3"
        library = folder / "usr/lib/python3.10"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self._copy_python(library)
        pip = [sys.executable, "-m", "pip", "--quiet"]
        wheels = ["--python-version", "3.10", "--ignore-requires-python", "--only-binary", ":all:"]
        self.check(*pip, "download", *wheels, "--dest", library / "ensurepip", *SEEDED)
        (library / "ensurepip/__main__.py").write_text(ENSUREPIP)
        self.check(*pip, "install", *wheels, "--no-compile", "--target", library / "site-packages", *SYSTEM)
        (tensorrt := library / "site-packages/tensorrt-10.3.0.dist-info").mkdir()
        (tensorrt / "METADATA").write_text("Metadata-Version: 2.1\nName: tensorrt\nVersion: 10.3.0\n")
        self._offer_pycuda(folder)
        self.env["PATH"] = f"{self.python.parent}:{self.env['PATH']}"

    def _copy_python(self, library):
        """Python takes its library from beside its own file."""
        where = (
            "import os, sys; print(os.path.realpath(sys.executable), os.path.dirname(os.__file__), sep='\\n')"
        )
        program, standard = map(Path, self.check(PYTHON310, "-c", where).splitlines())
        self.python.parent.mkdir(parents=True)
        shutil.copy(program, self.python)
        library.mkdir(parents=True)
        for path in standard.iterdir():
            if path.name not in ("ensurepip", "site-packages"):
                (library / path.name).symlink_to(path)

    def _offer_pycuda(self, folder):
        (source := folder / "pycuda").mkdir()
        for name, text in PYCUDA.items():
            (source / name).write_text(text)
        with tarfile.open(folder / "pycuda-9999.tar.gz", "w:gz") as archive:
            archive.add(source, "pycuda-9999")
        self.env["PIP_FIND_LINKS"] = f"{folder} {self.env.get('PIP_FIND_LINKS', '')}"
        self.env["PIP_NO_COMPILE"] = "0"  # in pip's settings, 0 turns a "no-" option on

    def run(self, *command):
        return subprocess.run(command, cwd=ROOT, env=self.env, capture_output=True, text=True)

    def check(self, *command):
        result = self.run(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def assert_works(self, environment):
        code = "import numpy, pycuda; print(pycuda.BUILT_AGAINST, numpy.__version__)"
        built_against, running = self.check(environment / "bin/python", "-c", code).split()
        assert built_against == running != "1.21.5"
        events = json_lines(self.run(environment / "bin/vap-edge", "replay", DIALOGUE))
        assert "take_turn" in {event["type"] for event in events}
        self.check(environment / "bin/vap-export", "engine", "--help")


@pytest.fixture(scope="module")
def jetpack(tmp_path_factory):
    return JetPack(tmp_path_factory.mktemp("jetpack"))


def test_jetpack_s_own_pip_cannot_install_us(jetpack, tmp_path):
    jetpack.check("python3", "-m", "venv", "--system-site-packages", tmp_path)
    assert jetpack.check(tmp_path / "bin/pip", "--version").startswith("pip 22.0.2 ")
    assert "packaging.licenses" in jetpack.run(tmp_path / "bin/pip", "install", "--no-deps", ".").stderr


def test_the_guide_s_commands_install_it(jetpack, tmp_path):
    step = (ROOT / "docs/jetson.md").read_text().partition("## 4. ")[2]
    lines = re.findall(r"^sudo (.*(?:-m venv|/pip) .*)$", step.partition("\n## ")[0], re.MULTILINE)
    for line in lines:
        jetpack.check("sh", "-c", line.replace("/opt/vap-edge", shlex.quote(str(tmp_path))))
    jetpack.assert_works(tmp_path)


def test_the_installer_installs_it_for_the_gpu(jetpack, tmp_path):
    options = "--board", "orin-nano", "--gpu", "--python", jetpack.python, "--root", tmp_path
    jetpack.check(ROOT / "firmware_configs/install.sh", *options)
    jetpack.assert_works(tmp_path / "opt/vap-edge")
