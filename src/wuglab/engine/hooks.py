"""Attaching to a stock model for the length of one forward pass, and leaving it as it was."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor, nn

_ABSENT = object()
_LOCKS: WeakKeyDictionary[nn.Module, Any] = WeakKeyDictionary()


class Finished(Exception):
    """Raised inside a forward pass once everything wanted from it has been seen."""


class Patch(NamedTuple):
    """An entry to set in a module's attributes or hooks. Hooks are entered in this way, and not registered,
    so that how to undo each is known before it is done."""

    entries: dict[Any, Any]
    key: Any
    value: Any


def attribute(module: nn.Module, name: str, value: Any) -> Patch:
    return Patch(vars(module), name, value)


def evaluating(modules: Iterable[nn.Module]) -> Iterator[Patch]:
    """No dropout."""
    return (attribute(module, "training", False) for module in modules if module.training)


def forward(module: nn.Module, function: Callable[..., Any]) -> Patch:
    """Let a module compute something else. Its hooks still run."""
    return attribute(module, "forward", function)


def on_input(module: nn.Module, change: Callable[[Tensor], Tensor]) -> Patch:
    """Pass a module's first input through `change`."""
    return Patch(module._forward_pre_hooks, object(), lambda _, args: (change(args[0]), *args[1:]))


def on_output(module: nn.Module, change: Callable[[Tensor], Tensor]) -> Patch:
    """Pass a module's output, or the first of its outputs, through `change`."""
    return Patch(
        module._forward_hooks,
        object(),
        lambda _, __, out: (change(out[0]), *out[1:]) if isinstance(out, tuple) else change(out),
    )


def watch(module: nn.Module, seen: list[Any]) -> Patch:
    """Add each of a module's outputs to `seen`."""
    return Patch(module._forward_hooks, object(), lambda _, __, output: seen.append(output))


def lock_of(network: nn.Module) -> Any:
    """Held by the one thread that has the network patched."""
    return _LOCKS.setdefault(network, threading.RLock())


def _undo(previous: list[Patch]) -> None:
    while previous:
        entries, key, value = previous[-1]
        if value is _ABSENT:
            entries.pop(key, None)
        else:
            entries[key] = value
        previous.pop()


def call(network: nn.Module, inputs: dict[str, Any], patches: Iterable[Patch] = ()) -> Any:
    """One forward pass under the patches. They are drawn one at a time, so each may wrap those before it."""
    previous: list[Patch] = []
    with lock_of(network):
        try:
            try:
                for entries, key, value in patches:
                    previous.append(Patch(entries, key, entries.get(key, _ABSENT)))
                    entries[key] = value
                return network(**inputs)
            finally:
                _undo(previous)
        finally:
            _undo(previous)  # Ctrl-C may have come during the first
