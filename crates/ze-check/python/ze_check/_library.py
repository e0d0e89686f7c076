"""The library that ze-check puts into a process, as far as a test runner needs it."""

import ctypes
import faulthandler
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

# It is ignored by default, so it does no harm if a test takes our handler away.
_STACK_SIGNAL = signal.SIGURG


def is_under_ze_check() -> bool:
    return "ZE_CHECK_REQUEST" in os.environ


class Library:
    def __init__(self) -> None:
        # With --as-driver the loader is Intel's, and the library is its driver.
        driver = os.environ.get("ZE_ENABLE_ALT_DRIVERS", "")
        library = ctypes.CDLL("libze_loader.so.1")
        if not hasattr(library, "zeCheckEndTest"):
            library = ctypes.CDLL(driver)
        library.zeCheckBeginTest.restype = None
        library.zeCheckEndTest.restype = ctypes.c_char_p
        library.zeCheckInternalWatchPython.restype = None
        self._library = library

    def begin_test(self, name: str) -> None:
        self._library.zeCheckBeginTest(name.encode(errors="backslashreplace"))

    def end_test(self, *, counts_leaks: bool) -> str | None:
        """The text of the test's errors."""
        errors: bytes | None = self._library.zeCheckEndTest(counts_leaks)
        return errors.decode(errors="replace") if errors else None

    @contextmanager
    def python_lines(self) -> Iterator[None]:
        """Lets the library read a thread's stack, which it can do without the global lock."""
        with open(os.memfd_create("ze-check-stack"), "wb") as file:
            faulthandler.register(_STACK_SIGNAL, file, all_threads=False)
            self._library.zeCheckInternalWatchPython(int(_STACK_SIGNAL), file.fileno())
            try:
                yield
            finally:
                self._library.zeCheckInternalWatchPython(0, -1)
                faulthandler.unregister(_STACK_SIGNAL)
