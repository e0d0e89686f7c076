"""`pytest --ze-check` runs the session under ze-check, and fails each test for its own errors."""

import gc
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Generator
from contextlib import ExitStack
from typing import NoReturn

import pytest

from ._library import Library, is_under_ze_check

Wrapper = Generator[None, None, None]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ze-check", "checking the use of Level Zero")
    group.addoption(
        "--ze-check",
        action="store_true",
        help="run under ze-check, and fail the tests that misuse Level Zero",
    )
    group.addoption(
        "--ze-check-args",
        action="append",
        default=[],
        metavar="OPTIONS",
        help="options for ze-check, as in --ze-check-args='--profile dg2'",
    )
    group.addoption(
        "--ze-check-leaks",
        action="store_true",
        help="also fail a test that ends with objects alive which it created",
    )


# A wrapper that comes first runs before output is captured, and before any conftest.py has
# loaded a GPU library.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Wrapper:
    options = early_config.known_args_namespace
    runs_tests = not (options.help or options.version or options.collectonly)
    if options.ze_check and runs_tests and not is_under_ze_check():
        _start_again(early_config)
    return (yield)


def _start_again(config: pytest.Config) -> NoReturn:
    if list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError(
            "--ze-check cannot restart a program that calls pytest.main(): "
            "run that program with `ze-check -- PROGRAM`"
        )
    folders = [
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", "posix_user"),
        *os.get_exec_path(),
    ]
    command = shutil.which("ze-check", path=os.pathsep.join(folders))
    if command is None:
        raise pytest.UsageError("--ze-check cannot find the ze-check command")
    try:
        options = shlex.split(" ".join(config.known_args_namespace.ze_check_args))
    except ValueError as error:
        raise pytest.UsageError(f"--ze-check-args: {error}") from None
    sys.stdout.flush()
    os.execv(command, [command, *options, "--", sys.executable, *sys.orig_argv[1:]])


def pytest_configure(config: pytest.Config) -> None:
    if is_under_ze_check():
        library, cleanup = Library(), ExitStack()
        cleanup.enter_context(library.python_lines())
        config.add_cleanup(cleanup.close)
        counts_leaks = config.getoption("ze_check_leaks")
        config.pluginmanager.register(_Judge(library, counts_leaks=counts_leaks))


class _Judge:
    """Fails the phase of a test in which an error occurred."""

    def __init__(self, library: Library, *, counts_leaks: bool) -> None:
        self._library = library
        self._counts_leaks = counts_leaks

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item, "setup"))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item, "call"))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item, "teardown"))

    def _phase(self, item: pytest.Item, phase: str) -> Wrapper:
        self._library.begin_test(item.nodeid)
        try:
            yield
        except BaseException:
            # Its traceback still holds the test's objects, so they are no leak.
            if errors := self._library.end_test(counts_leaks=False):
                item.add_report_section(phase, "ze-check", errors)
            raise
        # What a fixture makes may outlive the test.
        counts_leaks = self._counts_leaks and phase == "call"
        if counts_leaks:
            gc.collect()
        if errors := self._library.end_test(counts_leaks=counts_leaks):
            pytest.fail(errors, pytrace=False)
