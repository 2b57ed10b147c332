"""The demo as a newcomer meets it: installed from the last commit, with nothing compiled."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, main

ROOT = Path(__file__).parent.parent


def run(folder, *command):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def install(folder, requirement):
    run(folder, sys.executable, "-m", "venv", "venv")
    run(folder, "venv/bin/pip", "install", requirement)
    return folder / "venv/bin/echowatch"


def from_a_wheel(folder):
    run(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    return install(folder, next(folder.glob("*.whl")))


def from_a_git_url(folder):
    return install(folder, f"git+{ROOT.as_uri()}")


def from_a_clone(folder):
    """What `make demo` does before it starts the program."""
    run(folder, "git", "clone", ROOT, "clone")
    run(folder / "clone", "make", ".venv/.runtime")
    return folder / "clone/.venv/bin/echowatch"


def time_the_demo(name, program, folder):
    start = time.monotonic()
    printed = subprocess.check_output([program, "demo", "--once"], cwd=folder, text=True)
    seconds = time.monotonic() - start
    found_m, truth_m = map(float, re.findall(r"(-?\d+\.\d\d) m\b", printed))
    right = printed.count("ALARM") == 1 and abs(found_m - truth_m) <= 0.15
    value = f"{seconds:.0f} s, at {found_m} m for {truth_m} m"
    return Figure(name, value, "one located alarm in 60 s", right and seconds <= 60)


def measure(quick: bool = False) -> list[Figure]:
    figures = []
    for way in [from_a_wheel] if quick else [from_a_wheel, from_a_git_url, from_a_clone]:
        with tempfile.TemporaryDirectory() as folder:
            program, name = way(Path(folder)), way.__name__.replace("_", " ")
            figures.append(time_the_demo(f"demo {name}, first start", program, folder))
            if way is from_a_wheel:
                figures.append(time_the_demo("  second start", program, folder))
    return figures


if __name__ == "__main__":
    main(measure)
