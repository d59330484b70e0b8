"""Runs SciPy's own Python over other arrays, and leaves SciPy itself as it is.

A *borrowed* function has SciPy's code and other globals. There, NumPy is a stand-in, SciPy's
Python functions are borrowed too, and its compiled ones are replaced or else refuse. So a release
of SciPy whose insides have changed makes a call fall back, and cannot lose a write.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Lazy(dict[str, Any]):
    """A borrowed module's globals."""

    def __init__(self, theirs: dict[str, Any], borrower: Borrower) -> None:
        names = ("__name__", "__package__", "__spec__")
        super().__init__({name: theirs.get(name) for name in names})
        self["__builtins__"] = {**vars(builtins), "__import__": self._import}
        self._theirs, self._borrower = theirs, borrower

    def _import(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Compiled code imports through its caller's hook too, and passes a list."""
        found = builtins.__import__(name, *arguments, **options)
        is_statement = len(arguments) > 2 and not isinstance(arguments[2], list)
        return self._borrower.stand_in(found) if is_statement else found

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._borrower.stand_in(self._theirs[name]))


class _Module:
    def __init__(self, theirs: ModuleType, borrower: Borrower) -> None:
        self._theirs, self._borrower = theirs, borrower

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, self._borrower.stand_in(getattr(self._theirs, name)))


class Borrower:
    """A call is borrowed if it `concerns` us, by its arguments. Any other is SciPy's own."""

    def __init__(
        self,
        namespace: Any,
        concerns: Callable[[Any], bool],
        relocate: Callable[[str], str] = str,
    ) -> None:
        self.namespace, self._concerns, self._relocate = namespace, concerns, relocate
        self._replacements: dict[tuple[str, str], Callable[..., Any]] = {}
        self._globals: dict[int, _Lazy] = {}
        self.function = functools.cache(self._function)
        self.subclass = functools.cache(self._subclass)

    def replaces(self, module: str, *names: str) -> Callable[[_Function], _Function]:
        """For SciPy's function of this name. With several, it is first given the name."""

        def register(ours: _Function) -> _Function:
            for name in names or [ours.__name__]:
                own = functools.partial(ours, name) if len(names) > 1 else ours
                self._replacements[f"scipy.{module}", name] = own
            return ours

        return register

    def ours(self, theirs: Any) -> Callable[..., Any]:
        """What runs a function of SciPy's over our arrays."""
        bare = inspect.unwrap(theirs)
        for (module, name), ours in self._replacements.items():
            named = getattr(sys.modules.get(module), name, None)
            if named is not None and inspect.unwrap(named) is bare:
                return ours
        return self.function(bare) if type(bare) is FunctionType else _refusing(theirs)

    def stand_in(self, theirs: Any) -> Any:
        if theirs is np:
            return self.namespace
        if isinstance(theirs, ModuleType):
            return _Module(theirs, self) if theirs.__name__.startswith("scipy") else theirs
        name = getattr(theirs, "__name__", "")
        if callable(theirs) and vars(np).get(name) is theirs:
            return getattr(self.namespace, name)
        is_replaced = any(name == own for _, own in self._replacements)
        if not callable(theirs) or isinstance(theirs, np.ufunc):
            return theirs
        if isinstance(theirs, type):
            return self.ours(theirs) if is_replaced else theirs
        home = str(getattr(theirs, "__module__", "")).partition(".")[0]
        is_foreign = home == "numpy" or home in sys.stdlib_module_names
        return theirs if is_foreign and not is_replaced else self._chooser(theirs)

    def _chooser(self, theirs: Any) -> Callable[..., Any]:
        ours = self.ours(theirs)

        def choose(*arguments: Any, **options: Any) -> Any:
            if any(map(self._concerns, (*arguments, *options.values()))):
                return ours(*arguments, **options)
            if options.get("xp") is self.namespace:
                options["xp"] = np
            return theirs(*[np if x is self.namespace else x for x in arguments], **options)

        return choose

    def _function(self, theirs: FunctionType, owner: CellType | None = None) -> FunctionType:
        """`owner` is to hold the class of a method, for `super()`."""
        scope, code = theirs.__globals__, theirs.__code__
        own = self._globals.setdefault(id(scope), _Lazy(scope, self))
        cells = zip(code.co_freevars, theirs.__closure__ or (), strict=True)
        closure = tuple(owner if owner and name == "__class__" else x for name, x in cells)
        code = code.replace(co_filename=self._relocate(code.co_filename))
        made = FunctionType(code, own, theirs.__name__, theirs.__defaults__, closure)
        made.__kwdefaults__ = theirs.__kwdefaults__
        return made

    def _subclass(self, theirs: type) -> type:
        """A class's twin with borrowed methods, which is a subclass of it too."""
        owner = CellType()
        methods = {
            name: self._function(x, owner)
            for name, x in vars(theirs).items()
            if type(x) is FunctionType
        }
        # Its own `super()` must pass over SciPy's class, to the twin of that one's base.
        bases = [self.subclass(base) for base in theirs.__bases__ if base is not object]
        attributes = {name: x for name, x in vars(theirs).items() if not name.startswith("__")}
        owner.cell_contents = type(theirs.__name__, (*bases, theirs), attributes | methods)
        made: type = owner.cell_contents
        return made


def _refusing(theirs: Any) -> Callable[..., Any]:
    def refuse(*arguments: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{getattr(theirs, '__name__', theirs)} has no kernel")

    return refuse
