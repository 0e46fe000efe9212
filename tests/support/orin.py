"""The checkout's runtime on real aarch64 wheels, under QEMU, with the cores that a Jetson Orin shows.

By hand, after `make aarch64-environment`: python -m tests.support.orin 0-3 8 -m vap_edge replay FILE
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ENVIRONMENT = Path(sys.prefix, "aarch64")
RUNTIME = Path(__file__).parents[2] / "runtime"
CLUSTER = 4
CORTEX_A78AE = {
    "Features": "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp",
    "CPU implementer": "0x41",
    "CPU architecture": "8",
    "CPU variant": "0x0",
    "CPU part": "0xd42",
    "CPU revision": "1",
}


def kernel_files(online, total):
    """What Linux says of the cores. `online` is in its notation, such as "0-3,6"."""
    spans = [[int(end) for end in span.split("-")] for span in online.split(",")]
    running = [core for span in spans for core in range(span[0], span[-1] + 1)]
    cpu = {"possible": f"0-{total - 1}", "present": f"0-{total - 1}", "online": online, "kernel_max": 255}
    for core in range(total):
        cpu[f"cpu{core}/online"] = int(core in running)
        cpu[f"cpu{core}/cpufreq/cpuinfo_max_freq"] = 2_201_600
    for core in running:  # only these have a topology
        cluster = ",".join(str(other) for other in running if other // CLUSTER == core // CLUSTER)
        topology = {"physical_package_id": core // CLUSTER, "core_id": core % CLUSTER}
        topology |= dict.fromkeys(("core_siblings_list", "package_cpus_list"), cluster)
        topology |= dict.fromkeys(("thread_siblings_list", "core_cpus_list"), core)
        cpu |= {f"cpu{core}/topology/{name}": value for name, value in topology.items()}
    kind = "".join(f"{key}\t: {value}\n" for key, value in CORTEX_A78AE.items())
    files = {f"sys/devices/system/cpu/{name}": f"{value}\n" for name, value in cpu.items()}
    return files | {"proc/cpuinfo": "".join(f"processor\t: {core}\n{kind}\n" for core in running)}


def orin_python(online, total, *arguments, **options):
    """QEMU looks for each file under its -L folder first, and that is where the board's own are put."""
    with tempfile.TemporaryDirectory() as name:
        board = Path(name)
        for folder in ("lib", "usr"):
            (board / folder).symlink_to(ENVIRONMENT / folder)
        for file, text in kernel_files(online, total).items():
            (board / file).parent.mkdir(parents=True, exist_ok=True)
            (board / file).write_text(text)
        # The host's settings for Python and OpenBLAS are about the host's.
        env = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "OPENBLAS"))}
        env |= {
            "PYTHONHOME": str(ENVIRONMENT / "usr"),
            "PYTHONPATH": str(RUNTIME),
            "OPENBLAS_NUM_THREADS": "1",
        }
        emulator = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", board]
        python = [ENVIRONMENT / "usr/bin/python3", "-s"]
        return subprocess.run([*emulator, *python, *arguments], env=env, text=True, **options)


if __name__ == "__main__":
    sys.exit(orin_python(sys.argv[1], int(sys.argv[2]), *sys.argv[3:]).returncode)
