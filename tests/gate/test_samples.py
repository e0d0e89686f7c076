"""In each sample project, exactly the bad test fails."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import ROOT, Run

Sample = Callable[[str], object]

MORE_TESTS = """
import threading
from test_memory import *

del test_frees_twice

def twice(context):
    memory = allocate(context)
    ze.zeMemFree(context, memory)
    ze.zeMemFree(context, memory)

def test_leaks(context):
    allocate(context)

@pytest.mark.parametrize("name", ["a", "b"])
def test_größe(context, name):
    twice(context)

def test_thread(context):
    thread = threading.Thread(target=twice, args=[context])
    thread.start()
    thread.join()

@pytest.fixture
def careless(context):
    yield
    twice(context)

def test_fixture(careless):
    pass
"""


def failed(output: str) -> set[str]:
    return set(re.findall(r"^(?:FAILED|ERROR) \S+?::(\S+)", output, re.MULTILINE))


@pytest.mark.parametrize(
    "command",
    [
        "pytest --ze-check",
        "python -m pytest --ze-check -n 2",
        "ze-check -- pytest",
        "pytest --ze-check --ze-check-args=--as-driver",
    ],
)
def test_pytest(run: Run, sample: Sample, command: str) -> None:
    sample("pytest")
    output = run(*command.split(), status=1).stdout
    assert failed(output) == {"test_frees_twice"}
    assert "1 failed, 1 passed" in output
    lines = (ROOT / "samples/pytest/test_memory.py").read_text().splitlines()
    line = lines.index("    ze.zeMemFree(context, memory)") + 2
    assert f"test_frees_twice (test_memory.py:{line})" in output
    run(*command.split(), "-k", "once")


def test_pytest_blames_each_test(run: Run, sample: Sample, tmp_path: Path) -> None:
    sample("pytest")
    (tmp_path / "test_more.py").write_text(MORE_TESTS)
    command = [
        "pytest",
        "--ze-check",
        "--ze-check-args=--report r.json",
        "test_more.py",
    ]
    output = run(*command, status=1).stdout
    bad = {"test_größe[a]", "test_größe[b]", "test_thread", "test_fixture"}
    assert failed(output) == bad
    assert "test_größe (test_more.py:17)" in output

    findings = json.loads((tmp_path / "r.json").read_text())["findings"]
    [leak] = [finding for finding in findings if finding["rule"] == "leak"]
    assert leak["test"] == "test_more.py::test_leaks"
    functions = [frame["function"] for frame in leak["sites"][-1]["frames"]]
    assert functions == ["allocate", "test_leaks"]

    output = run(*command, "--ze-check-leaks", status=1).stdout
    assert failed(output) == bad | {"test_leaks"}


def test_cmake(run: Run, sample: Sample) -> None:
    sample("cmake")
    run("cmake", "-B", "build")
    run("cmake", "--build", "build")
    output = run("ctest", "--test-dir", "build", status=8).stdout
    assert re.findall(r"- (\S+) \(Failed\)", output) == ["Memory.FreesTwice"]
    assert "1 tests failed out of 2" in output

    output = run("ze-check", "--", "build/memory_test", status=1).stdout
    assert set(re.findall(r"FAILED  \] (Memory\S+)", output)) == {"Memory.FreesTwice"}
    assert "[       OK ] Memory.FreesOnce" in output


@pytest.fixture
def cargo(run: Run, monkeypatch: pytest.MonkeyPatch) -> Run:
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "target/samples"))
    folder = ROOT / "samples/cargo"
    return lambda *words, status=0: run(
        "env", "-C", folder, "cargo", *words, status=status
    )


def test_cargo(cargo: Run) -> None:
    output = cargo("test", status=1).stdout
    assert re.findall(r"error\[(\S+)\]", output) == ["double-destroy"]
    assert re.findall(r"in test `(\S+)`", output) == ["frees_twice"]
    cargo("test", "frees_once")


@pytest.mark.skipif(
    not shutil.which("cargo-nextest"), reason="nextest is not installed"
)
def test_nextest(cargo: Run) -> None:
    output = cargo("nextest", "run", "--no-fail-fast", status=100).stdout
    assert set(re.findall(r"FAIL \[.* (\S+)$", output, re.MULTILINE)) == {"frees_twice"}
    assert "1 passed, 1 failed" in output


def test_action(
    run: Run, sample: Sample, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """As on a runner whose cache has the command."""
    sample("pytest")
    (tmp_path / "ze-check/bin").mkdir(parents=True)
    shutil.copy(str(shutil.which("ze-check")), tmp_path / "ze-check/bin")
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_PATH", str(tmp_path / "path"))
    step = ROOT / ".github/ze-check"
    assert re.fullmatch(r"key=[\w.-]+\n", run(step, "key").stdout)
    run(step, "install")
    assert (tmp_path / "path").read_text() == f"{tmp_path}/ze-check/bin\n"
    for options, tests, status in [
        ("", "once", 0),
        ("--junit 'a $b.xml'\n-q", "twice", 1),
    ]:
        monkeypatch.setenv("CHECK_OPTIONS", options)
        monkeypatch.setenv("CHECKED_COMMAND", f"pytest -k {tests}\ntrue")
        run(step, "run", status=status)
    assert "test_frees_twice" in (tmp_path / "a $b.xml").read_text()
