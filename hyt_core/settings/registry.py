"""A registry of plug-ins. Tasks have one, and models have one."""

import inspect
import os
import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar

from hyt_core.settings.errors import InputError, quoted, suggest


class Named(Protocol):
    name: str


Kind = TypeVar("Kind", bound=Named)


class Registry(Generic[Kind]):
    """Finds the named subclasses of `base` in a package's modules, and in those that an environment variable lists.

    `setting` is the key of a spec that chooses among them. `check` is given them all, and may raise.
    """

    def __init__(
        self,
        base: type[Any],
        package: ModuleType,
        variable: str,
        setting: str,
        check: Callable[[Collection[Kind]], None],
    ) -> None:
        self._base, self._package, self._check = base, package, check
        self.variable, self.setting = variable, setting
        self._discover_once = cache(self._discover)

    def all(self) -> dict[str, Kind]:
        """Return every kind, by name."""
        return self._discover_once(os.environ.get(self.variable, ""))

    def named(self, name: str | None) -> Kind:
        known = self.all()
        if name not in known:
            raise InputError(f"{quoted(name)} is not known; {suggest(name, known)}", self.setting)
        return known[name]

    def source(self, name: str | None) -> str | None:
        """Return the text of the user's module that defines a kind, or None for a built-in one."""
        module = self._user_module(name)
        return inspect.getsource(module) if module else None

    def environment(self, name: str | None) -> dict[str, str]:
        """Return the variable under which a process finds this kind, and imports no other module of a user's."""
        module = self._user_module(name)
        return {self.variable: module.__name__ if module else ""}

    def _user_module(self, name: str | None) -> ModuleType | None:
        if name is None:
            return None
        module = import_module(type(self.named(name)).__module__)
        return None if module.__package__ == self._package.__name__ else module

    def _discover(self, listed: str) -> dict[str, Kind]:
        built_in = [f"{self._package.__name__}.{found.name}" for found in pkgutil.iter_modules(self._package.__path__)]
        kinds: dict[str, Kind] = {}
        for module in dict.fromkeys([*built_in, *listed.replace(",", " ").split()]):
            for kind in self._kinds_in(module):
                if kinds.setdefault(kind.name, kind) is not kind:
                    raise InputError(f"two values of {self.setting} are named {quoted(kind.name)}", self.variable)
        self._check(kinds.values())
        return kinds

    def _kinds_in(self, name: str) -> list[Kind]:
        try:
            module = import_module(name)
        except ImportError as error:
            raise InputError(f"cannot import {quoted(name)}: {error}", self.variable) from error
        defined = (cls for _, cls in inspect.getmembers(module, inspect.isclass) if cls.__module__ == name)
        kinds: list[Any] = [cls() for cls in defined if issubclass(cls, self._base) and "name" in vars(cls)]
        if not kinds:
            raise InputError(f"{quoted(name)} defines no {self._base.__name__} with a name", self.variable)
        return kinds
