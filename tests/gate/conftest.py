"""These tests use ze-check as a project does: from its wheel, which must be installed."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

Run = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture
def run(tmp_path: Path) -> Run:
    """Runs a command in the test's folder. It must end with `status`."""

    def run(*command: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            cwd=tmp_path,
            # Otherwise every finding would belong to this test.
            env={**os.environ, "PYTEST_CURRENT_TEST": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == status, done.stdout
        return done

    return run


@pytest.fixture
def sample(tmp_path: Path) -> Callable[[str], object]:
    """Copies a sample project into the test's folder."""
    return lambda name: shutil.copytree(
        ROOT / "samples" / name, tmp_path, dirs_exist_ok=True
    )


@pytest.fixture
def compile_c(run: Run) -> Callable[..., object]:
    """Builds a program of this folder as `./program`."""

    def build(name: str, *flags: str) -> object:
        source, cases = Path(__file__).with_name(name), ROOT / "tests/cases"
        flags += ("-g", "-Wall", "-Wextra", "-Werror", "-lze_loader", "-pthread")
        return run("cc", source, "-I", cases, "-o", "program", *flags)

    return build
