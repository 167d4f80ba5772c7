"""Attaching to a stock model for the length of one call, and leaving it as it was."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn


class Finished(Exception):
    """Raised inside a forward pass once everything wanted from it has been seen."""


@contextmanager
def forwards(replacements: Mapping[nn.Module, Callable[..., Any]]) -> Iterator[None]:
    """Let some modules compute something else. Their hooks still run."""
    previous = [(vars(module), vars(module).get("forward")) for module in replacements]
    try:
        for module, function in replacements.items():
            vars(module)["forward"] = function
        yield
    finally:
        for attributes, own in previous:
            if own is None:
                attributes.pop("forward", None)
            else:
                attributes["forward"] = own


def on_input(module: nn.Module, change: Callable[[Tensor], Tensor]) -> Any:
    """Pass a module's first input through `change`, until the returned context ends."""
    return module.register_forward_pre_hook(lambda _, args: (change(args[0]), *args[1:]))


def on_output(module: nn.Module, change: Callable[[Tensor], Tensor]) -> Any:
    """Pass a module's output, or the first of its outputs, through `change`."""
    return module.register_forward_hook(
        lambda _, __, out: (change(out[0]), *out[1:]) if isinstance(out, tuple) else change(out)
    )
