"""Progress and notices, on standard error. They are off unless a caller turns them on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown: ContextVar[bool] = ContextVar("shown", default=False)
_SECONDS_BETWEEN_LINES = 15


@contextmanager
def shown(on: bool = True) -> Iterator[None]:
    token = _shown.set(on)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    if _shown.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def task(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount done. Tasks inside this one stay silent."""
    if _shown.get() and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar, shown(False):
            handle = bar.add_task(label, total=total)
            yield lambda amount: bar.advance(handle, amount)
        return

    speak, done, last = _shown.get(), 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if speak and time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"  {label}: {done / max(total, 1):.0%}", file=sys.stderr, flush=True)

    with shown(False):
        yield advance
