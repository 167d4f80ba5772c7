"""Finding a class by name: one of ours, or a user's own as `package:Name`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, TypeVar

from wuglab.errors import WuglabError, suggest

T = TypeVar("T")
_distrusted: ContextVar[tuple[Path, ...]] = ContextVar("distrusted", default=())


@contextmanager
def distrusting(*folders: Path) -> Iterator[None]:
    """Import nothing that came with these run folders, whatever their manifests name."""
    token = _distrusted.set(tuple(folder.resolve() for folder in folders))
    try:
        yield
    finally:
        _distrusted.reset(token)


def _came_with_a_run(package: str) -> bool:
    spec = find_spec(package) if _distrusted.get() else None
    places = (
        [Path(p).resolve() for p in spec.submodule_search_locations or [spec.origin or ""]] if spec else []
    )
    return any(p.is_relative_to(run) or run.is_relative_to(p) for p in places for run in _distrusted.get())


@dataclass(frozen=True)
class Registry(Generic[T]):
    """The subclasses of `base`. `bundled` gives ours short names for their `package:Name`."""

    what: str
    base: type[T]
    bundled: Mapping[str, str]

    def find(self, name: str) -> type[T]:
        module, _, attribute = self.bundled.get(name, name).partition(":")
        top, *inner = module.split(".")
        if not all(part.isidentifier() for part in (top, *inner, attribute)):
            raise WuglabError(
                f"'{name}' is not a known {self.what}. {suggest(name, self.bundled)} "
                "Give your own as package:Name."
            )
        # A name may come from anyone's file, and importing one of these can start a program.
        if top in sys.stdlib_module_names or "__main__" in inner:
            raise WuglabError(f"'{module}' holds no {self.what}. Name your own package.")
        if name not in self.bundled and module not in sys.modules and _came_with_a_run(top):
            raise WuglabError(
                f"The {self.what} '{name}' is code that lies with the run folder, so it is not run unasked. "
                "If you trust it, install it, or import it yourself first."
            )
        try:
            found = getattr(import_module(module), attribute, None)
        except ImportError as error:
            raise WuglabError(
                f"Cannot import the {self.what} '{name}' ({error}). Install its package, or put its folder "
                "on PYTHONPATH."
            ) from None
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise WuglabError(f"'{name}' must name a subclass of wuglab.{self.base.__name__}.")
        return found
