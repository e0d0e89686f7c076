"""ze-check beside schemas, sanitizers, Valgrind and gdb."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import jsonschema
import pytest
import xmlschema
from conftest import Run

Compile = Callable[..., object]

# ThreadSanitizer of GCC 12 cannot start where a newer kernel spreads the address space.
FIXED_ADDRESSES = ["setarch", "--addr-no-randomize"]


@pytest.mark.parametrize(
    ("options", "command", "status"),
    [
        ("", ["./program", "ok"], 0),
        ("", ["env", "NEXTEST_TEST_NAME=<a>&{0}\x01", "./program", "bug"], 1),
        ("--num-callers=0", ["./program", "bug"], 1),
        ("--sweep --each-site-once", ["./program", "ok"], 1),
        ("", ["false"], 1),
    ],
)
def test_reports_keep_to_their_schemas(
    run: Run,
    compile_c: Compile,
    tmp_path: Path,
    options: str,
    command: list[str],
    status: int,
) -> None:
    compile_c("careless.c")
    outputs = ["--junit=junit.xml", "--sarif=log.sarif", *options.split()]
    run("ze-check", *outputs, "--", *command, status=status)
    xmlschema.XMLSchema(os.environ["JUNIT_SCHEMA"]).validate(tmp_path / "junit.xml")
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text())
    jsonschema.validate(json.loads((tmp_path / "log.sarif").read_text()), schema)


@pytest.mark.parametrize("options", [[], ["--as-driver"]])
def test_a_sweep_sees_a_crash_behind_a_sanitizer(
    run: Run, compile_c: Compile, options: list[str]
) -> None:
    compile_c("careless.c", "-fsanitize=address")
    command = [*FIXED_ADDRESSES, "./program", "ok"]
    output = run("ze-check", "--sweep", *options, "--", *command, status=1).stdout
    assert (
        "when zeMemAllocHost fails, the program crashes: it was killed by signal 11"
        in output
    )
    assert (
        "when zeFenceCreate fails, the program crashes: it was stopped by a sanitizer"
        in output
    )


def test_thread_sanitizer_reports_only_the_program(
    run: Run, compile_c: Compile
) -> None:
    compile_c("threads.c", "-fsanitize=thread")
    assert (
        "ThreadSanitizer"
        not in run("ze-check", "--", *FIXED_ADDRESSES, "./program", "ok").stdout
    )
    assert (
        "global 'rounds'"
        in run("ze-check", "--", *FIXED_ADDRESSES, "./program", "bug", status=66).stdout
    )


def test_valgrind_reports_only_the_program(run: Run, compile_c: Compile) -> None:
    compile_c("threads.c")
    valgrind = ["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9"]
    run("ze-check", "--", *valgrind, "./program", "ok")
    assert (
        "definitely lost"
        in run("ze-check", "--", *valgrind, "./program", "bug", status=9).stdout
    )


def test_gdb_stops_at_an_error(run: Run, compile_c: Compile) -> None:
    compile_c("careless.c")
    script = "printf 'backtrace\\ncontinue\\n' | ze-check --gdb -- ./program bug"
    output = run("sh", "-c", script, status=1).stdout
    assert output.index("error[double-destroy]") < output.index("in zeCheckOnError")
    assert "in run () at " in output


def test_valgrind_sees_an_early_read_beside_idle_bytes(
    run: Run, compile_c: Compile
) -> None:
    compile_c("hasty.c")
    valgrind = ["valgrind", "--quiet", "--error-exitcode=9"]
    run("ze-check", "--", *valgrind, "./program", "ok")
    command = ["env", "HASTE=small", *valgrind, "./program", "bug"]
    output = run("ze-check", "--", *command, status=9).stdout
    assert "Invalid read of size 4" in output


def test_gdb_stops_only_at_a_mistake_of_the_host(run: Run, compile_c: Compile) -> None:
    compile_c("hasty.c")
    script = "yes continue | head -2 | HASTE=large ze-check --gdb -- ./program "
    assert "SIGSEGV" not in run("sh", "-c", script + "ok").stdout
    output = run("sh", "-c", script + "bug", status=1).stdout
    assert output.index("SIGSEGV") < output.index("error[host-race]")
