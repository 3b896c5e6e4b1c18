"""Check that graphtool and all its extras install from wheels alone, on each platform and Python that it names.

Usage: python -m tools.check_wheels      (needs the package index; it downloads about 3 GB into a temporary folder)
"""

import subprocess
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PYTHONS = [line.rpartition(" ")[2] for line in PROJECT["classifiers"] if ":: Python :: 3." in line]
_GLIBC = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 29))]
# The wheel tags of each sys_platform and platform_machine. pip adds the older macOS versions by itself.
PLATFORMS = {
    ("linux", "x86_64"): [f"{glibc}_x86_64" for glibc in _GLIBC],
    ("linux", "aarch64"): [f"{glibc}_aarch64" for glibc in _GLIBC],
    ("darwin", "arm64"): ["macosx_14_0_arm64"],
    ("darwin", "x86_64"): ["macosx_14_0_x86_64"],
    ("win32", "AMD64"): ["win_amd64"],
}


def requirements(environment: dict[str, str]) -> list[str]:
    """Return what `.[all]` needs there. pip would judge the markers by the machine that it runs on."""
    extras = PROJECT["optional-dependencies"]
    chosen = Requirement(extras["all"][0]).extras
    lines = [*PROJECT["dependencies"], *(line for extra in sorted(chosen) for line in extras[extra])]
    markers = {line.partition(";")[0]: Requirement(line).marker for line in lines}
    return [line for line, marker in markers.items() if marker is None or marker.evaluate(environment)]


def main() -> None:
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for ((system, machine), tags), python in product(PLATFORMS.items(), PYTHONS):
            wanted = requirements({"sys_platform": system, "platform_machine": machine, "python_version": python})
            options = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={tag}" for tag in tags)]
            command = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={folder}", *options, *wanted]
            done = subprocess.run(command, capture_output=True, text=True)
            verdict = done.stderr.strip().splitlines()[-1] if done.returncode else "ok"
            print(f"{system} {machine}, Python {python}: {verdict}", flush=True)
            failures += bool(done.returncode)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
