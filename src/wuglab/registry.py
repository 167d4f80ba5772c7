"""Finding a class by name: one of ours, or a user's own as `package:Name`."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Generic, TypeVar

from wuglab.errors import WuglabError, suggest

T = TypeVar("T")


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
