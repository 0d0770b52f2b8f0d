"""A line on the terminal that counts the seconds of a build."""

import itertools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

CLEAR_LINE = "\r\x1b[K"
#: A build that is this slow is compiling more than the user's source.
SLOW_SECONDS = 10


@contextmanager
def progress(title: str) -> Iterator[None]:
    terminal, is_done = sys.stderr, threading.Event()
    if not (terminal and terminal.isatty()):
        yield
        return

    def count() -> None:
        for seconds in itertools.count():
            note = " (a first build takes about a minute)" if seconds >= SLOW_SECONDS else ""
            print(f"{CLEAR_LINE}{title}, {seconds} s{note}", end="", file=terminal, flush=True)
            if is_done.wait(1):
                return print(CLEAR_LINE, end="", file=terminal, flush=True)

    (counter := threading.Thread(target=count, daemon=True)).start()
    try:
        yield
    finally:
        is_done.set()
        counter.join()
