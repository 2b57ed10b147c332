"""The demo, and the wheel. benchmarks/install.py runs the one from the other, in a new venv."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.fixtures.servers import free_port

ROOT = Path(__file__).parents[2]


def test_the_demo_ends_on_a_correctly_located_alarm(tmp_path):
    command = [sys.executable, "-m", "echowatch", "demo", "--once"]
    command += ["--http", f"127.0.0.1:{free_port()}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "learning" in done.stdout and "monitoring" in done.stdout
    [found, truth] = map(float, re.findall(r"(-?\d+\.\d\d) m\b", done.stdout))
    assert done.stdout.count("ALARM") == 1 and found == pytest.approx(truth, abs=0.15)
    assert not list(tmp_path.iterdir())


def test_the_wheel_carries_the_pages_and_can_create_its_database(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    sources = [path for path in (ROOT / "src").rglob("*.*") if "__pycache__" not in path.parts]
    assert [
        path for path in sources if not (tmp_path / path.relative_to(ROOT / "src")).exists()
    ] == []

    script = """
from echowatch.store import database
engine = database.open_database("sqlite:///new.db")
database.migrate(engine)
print(database.__file__, database.inspect(engine).has_table("readings"))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == f"{tmp_path}/echowatch/store/database.py True\n"
