"""`make boot-test`: boot Linux and systemd in QEMU, with sound drivers, the shipped units and the service.

The guest is an initramfs made from this machine's own files, so this needs x86-64 Debian or Ubuntu.
"""

import compileall
import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from py_compile import PycInvalidationMode

from packaging.requirements import Requirement

from tests.support.devices import build_microphone

ROOT = Path(__file__).parents[2]
PROGRAMS = ["sh", "cat", "chgrp", "chmod", "cp", "grep", "mkdir", "mount", "rm", "sed", "sleep", "touch"]
PROGRAMS += ["aplay", "arecord", "journalctl", "modprobe", "switch_root", "systemctl"]
SYSTEMD = ["systemd", "systemd-journald", "systemd-executor"]
NO_DEPENDENCIES = "[Unit]\nDefaultDependencies=no\n"
FILES = {
    # The sandbox needs a root that can be remounted, which an initramfs is not.
    "init": "#!/bin/sh\nexport PATH=/bin\nmkdir /new\nmount -t tmpfs -o mode=755 root /new\n"
    "cp -a /bin /etc /lib /lib64 /opt /usr /checks /new\n"
    "cd /new\nmkdir -p dev proc sys run var/tmp tmp\nexec switch_root /new /lib/systemd/systemd\n",
    "etc/passwd": "root:x:0:0::/:/bin/sh\n",
    "etc/group": "root:x:0:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\n",
    "etc/os-release": "ID=test\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/systemd/system/sysinit.target": NO_DEPENDENCIES,
    "etc/systemd/system/basic.target": NO_DEPENDENCIES,
    "etc/systemd/system/systemd-journald.socket": NO_DEPENDENCIES + "[Socket]\nPassCredentials=yes\n"
    "ListenStream=/run/systemd/journal/stdout\nListenDatagram=/run/systemd/journal/socket\n",
    "etc/systemd/system/systemd-journald.service": NO_DEPENDENCIES + "Requires=systemd-journald.socket\n"
    "[Service]\nType=notify\nStandardOutput=null\nExecStart=/lib/systemd/systemd-journald\n",
    "etc/systemd/system/check.service": "[Unit]\nWants=systemd-journald.service\n"
    "After=systemd-journald.service\n[Service]\nExecStart=/checks/boot_checks.sh\n"
    "StandardOutput=tty\nTTYPath=/dev/ttyS0\n",
    "etc/asound.conf": 'pcm_type.microphone { lib "/lib/microphone.so" }\n'
    'pcm.!default { type microphone plug "/run/plugged" }\n',
    "checks/save-core": "#!/bin/sh\n/bin/cat >/run/core\n",
    "opt/vap-edge/bin/vap-edge": "#!/opt/vap-edge/bin/python\nfrom vap_edge.cli import main\n"
    "raise SystemExit(main())\n",
}


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def distributions(name, extras=()):
    """The names of all that pip installs for that one."""
    for requirement in map(Requirement, importlib.metadata.requires(name) or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield requirement.name
            yield from distributions(requirement.name, requirement.extras)


def add_python(guest):
    """This Python, with the runtime and its dependencies, where the installer would put them."""
    prefix = guest / "opt/vap-edge"
    copy(Path(sys.executable).resolve(), prefix / "bin/python")
    library = prefix / f"lib/python{sysconfig.get_python_version()}"
    unneeded = shutil.ignore_patterns("site-packages", "test", "tests", "config-*", "idlelib", "*.opt-?.pyc")
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=unneeded)
    for name in set(distributions("vap-edge", ["alsa"])):
        for file in importlib.metadata.files(name):
            if not {"..", "tests"} & set(file.parts) and file.locate().exists():
                copy(file.locate(), library / file)
    shutil.copytree(ROOT / "runtime/vap_edge", library / "vap_edge")
    # The guest's copy is read-only, and compiling under emulation is slow.
    compileall.compile_dir(library, quiet=2, force=True, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)


def add_libraries(guest):
    binaries = [
        path for path in guest.rglob("*") if ".so" in path.name or path.parent.name in ("bin", "systemd")
    ]
    listing = subprocess.run(["ldd", *filter(Path.is_file, binaries)], capture_output=True, text=True).stdout
    for name in set(re.findall(r"(/\S+) \(0x", listing)):
        if not name.startswith(str(guest)):
            inside = name[1:] if name.startswith(("/lib", "/usr/lib")) else f"lib/{Path(name).name}"
            copy(name, guest / inside)


def build_guest(guest, kernel):
    for name in PROGRAMS:
        copy(shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin"), guest / "bin" / name)
    for path in filter(Path.exists, (Path("/lib/systemd", name) for name in SYSTEMD)):
        copy(path, guest / "lib/systemd" / path.name)
    add_python(guest)
    for name, text in FILES.items():
        (guest / name).parent.mkdir(parents=True, exist_ok=True)
        (guest / name).write_text(text)
        (guest / name).chmod(0o755 if text.startswith("#!") else 0o644)
    for name in ("boot_checks.sh", "boot_capture.py"):
        copy(Path(__file__).with_name(name), guest / "checks" / name)
    shutil.copytree(ROOT / "firmware_configs/alsa", guest / "checks/profiles")
    shutil.copytree("/usr/share/alsa", guest / "usr/share/alsa", ignore=shutil.ignore_patterns("ucm*"))
    shutil.copytree(kernel / "lib/modules", guest / "lib/modules")
    build_microphone(guest / "lib/microphone.so")
    add_libraries(guest)
    options = ["--root", guest, "--no-package", "--transcribe", "unix:///run/recogniser"]
    subprocess.run([ROOT / "firmware_configs/install.sh", *options], check=True)


def main(kernel):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_guest(folder / "guest", kernel)
        pack = "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd"
        subprocess.run(pack, shell=True, cwd=folder / "guest", check=True)
        options = "console=ttyS0 quiet panic=-1 systemd.unit=check.service systemd.show_status=no"
        machine = "-accel tcg -cpu Nehalem -m 1536 -nic none -display none -monitor none -no-reboot"
        # The guest's clock counts its instructions, so its timing is the same however busy the host is.
        machine += " -icount shift=0,sleep=off"
        command = ["qemu-system-x86_64", *machine.split(), "-serial", "stdio", "-append", options]
        command += ["-kernel", kernel / "vmlinuz", "-initrd", folder / "initrd"]
        with subprocess.Popen(
            ["timeout", "1800", *command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace"
        ) as guest:
            passed = False
            for line in guest.stdout:
                print(line, end="", flush=True)
                passed = passed or "ALL CHECKS PASSED" in line
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
