"""What rewritten code calls. Each `Block` watches one straight run of the user's statements.

Such a run is compiled twice, and a global flag chooses: see `rewriting.py`. A block
that meets nothing of note for a while goes *quiet*, and its statements then run as they were
written. One that makes large arrays is watched while it does, and one that may hand them to a
library for good. All quiet blocks wake when that first happens to a block, and when the program
reaches a block that has never run.
"""

from __future__ import annotations

import builtins
import operator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.addresses import pin_for_good
from pyfuse_cl.hybrid.makers import Subscriptable
from pyfuse_cl.hybrid.policy import DECLINED, finish_work, is_basic, is_large, is_proxy, the_policy
from pyfuse_cl.hybrid.users import calling_frame, is_users, outside
from pyfuse_cl.hybrid.work import ELEMENTWISE, OPERATIONS, is_negligible, picked_size
from pyfuse_cl.loops.sites import Site
from pyfuse_cl.originals import Original
from pyfuse_cl.promotion import SCALAR_TYPES
from pyfuse_cl.scripting.handing import ATOMS, Handover, stands_for, with_neighbours
from pyfuse_cl.scripting.lifting import HOST
from pyfuse_cl.scripting.parties import is_defined_by_library, is_library_class, is_library_module
from pyfuse_cl.scripting.rewriting import IN_PLACE, OPERATORS, flag_name
from pyfuse_cl.scripting.routes import Prepared, as_decorator, route_for, to_ufunc
from pyfuse_cl.scripting.scipy_calls import Scaled, scaled, sparse_product

if TYPE_CHECKING:
    from cython import cclass

    from pyfuse_cl.hybrid import operators
else:
    from pyfuse_cl.native import cclass

    operators = deferred("pyfuse_cl.hybrid.operators")

PATIENCE = 64  # sites that a block passes with nothing of note, before it goes quiet
RENEWAL = 1024  # the same, once it has made a large array
FOR_GOOD = 2**62
FIRST_MEMBERS = 64  # of a container that is returned, among which arrays are looked for

_policy = the_policy()
_NDARRAY = np.ndarray
_SCALARS = frozenset(SCALAR_TYPES)
_ATOMS = ATOMS
_FUNCTIONS = tuple([getattr(operator, f"__{name}__") for name in OPERATORS])
_WRITES = tuple([name in IN_PLACE for name in OPERATORS])
_CALLED_BY_NUMPY = ("__array__", "__array_wrap__")  # from C, so that no frame shows it
_SUBSCRIPTABLE = {id(x): Subscriptable(x) for x in (np.c_, np.mgrid, np.r_)}
_quiet: list[Block] = []


def install(
    scope: dict[str, Any], name: str, count: int, flagged: Any, loops: Any, source: Any
) -> None:
    """Gives a module's globals its table of blocks, and flags for loops and blocks that repeat."""
    blocks = [Block(scope, flag_name(name, place)) for place in range(1, count + 1)]
    original = Original(source)
    names: dict[str, Any] = {name: [original, *blocks]}
    for line, depth in loops:
        flag = flag_name(name, f"loop{line}")
        names[flag] = Site(scope, flag, original, line, depth, HOST)
    names |= {flag_name(name, place): blocks[place - 1] for place in flagged}
    scope.update(names)
    if scope.get("__name__") == "__main__":  # which may clear its globals
        vars(builtins).update(names)


def _wake_all() -> None:
    while _quiet:
        block: Block = _quiet.pop()
        block.scope[block.flag], block.remaining = block, max(block.remaining, PATIENCE)


@cclass
class Block:
    __slots__ = ("flag", "has_run", "has_stayed", "remaining", "scope")

    def __init__(self, scope: dict[str, Any], flag: str) -> None:
        self.scope, self.flag, self.remaining, self.has_run = scope, flag, 1, False
        self.has_stayed = False

    def __reduce__(self) -> Any:
        """A function that is pickled by value loads quiet, and needs nothing of ours."""
        return bool, ()

    def count(self) -> None:
        self.remaining -= 1
        if self.remaining > 0:
            return
        self.remaining = PATIENCE
        if not self.has_run:
            self.has_run = True
            _wake_all()
        elif self.scope.get(self.flag) is self:
            self.scope[self.flag] = False
            _quiet.append(self)

    def stay(self, sites: int) -> None:
        if not self.has_stayed or self.remaining <= PATIENCE:
            if not self.has_stayed:
                _wake_all()
            if self.scope.get(self.flag) is False:
                self.scope[self.flag] = self
            self.has_stayed = self.has_run = True
        self.remaining = max(self.remaining, sites)

    def stay_for_good(self) -> None:
        """Until some work has been large, there is nothing to hand over or to wait for."""
        if _policy.is_known:
            self.stay(FOR_GOOD)

    def seen(self, found: Any) -> Any:
        if is_proxy(found):
            self.stay(RENEWAL)
        return found

    def operate(self, number: int, left: Any, right: Any) -> Any:
        """With one of `OPERATORS`."""
        self.count()
        function, first, second = _FUNCTIONS[number], type(left), type(right)
        is_left_array, is_right_array = first is _NDARRAY, second is _NDARRAY
        if first in _SCALARS and second in _SCALARS:
            return function(left, right)
        is_left_ours, is_right_ours = is_proxy(left), is_proxy(right)
        if (is_left_ours or is_left_array or first in _SCALARS) and (
            is_right_ours or is_right_array or second in _SCALARS
        ):
            if not (is_left_ours or is_right_ours or _is_large_operation(function, left, right)):
                return function(left, right)
            if _WRITES[number] and first in _SCALARS:
                return self.seen(function(left, right))
            found = operators.operation(function, function, (left, right), _WRITES[number])
            return found if found is left else self.seen(found)
        if first is Scaled:
            found = left.product(function, right)
            self.stay_for_good()
            return self.operate(number, left.matrix(), right) if found is DECLINED else found
        if (is_left_array or not is_library_class(first)) and (
            is_right_array or not is_library_class(second)
        ):
            return self.seen(function(left, right))
        found = sparse_product(function, left, right)
        if found is not DECLINED:
            self.stay_for_good()
            return found
        handover = Handover()
        found = function(self.give(handover, left), self.give(handover, right))
        return self.seen(handover.take(found))

    def scale(self, number: int, left: Any, right: Any) -> Any:
        """`operate`, for the first product in `s * a @ x`, which the program never sees."""
        found = None if type(left) in _SCALARS and type(right) in _SCALARS else scaled(left, right)
        return self.operate(number, left, right) if found is None else found

    def give(self, handover: Handover, item: Any) -> Any:
        """Where a library gets a small array now, it may get a large one later."""
        item = handover.give(item)
        if handover.given:
            self.stay_for_good()
        return item

    def is_text(self, value: Any) -> bool:
        """Only Python's own `+=` can append to a string in place."""
        return type(value) is str

    def addressed(self, x: Any) -> Any:
        """`x.ctypes` is `addressed(x).ctypes`. It may be a plain view of a large array."""
        self.count()
        if issubclass(type(x), _NDARRAY):
            self.stay_for_good()
            pin_for_good(x)
        return x

    def based(self, x: Any) -> Any:
        """`x.base` is `based(x).base`."""
        self.count()
        if type(x) is not _NDARRAY:
            return x
        self.stay_for_good()
        return with_neighbours(x)

    def decorator(self, function: Any) -> Any:
        return as_decorator(function)

    def same(self, left: Any, right: Any) -> bool:
        """`is`."""
        self.count()
        if is_proxy(self.seen(left)):
            return left is right or stands_for(left, right)
        return left is right or (is_proxy(self.seen(right)) and stands_for(right, left))

    def callee(self, function: Any) -> Any:
        """`f(x)` is `result(callee(f)(x))()`."""
        self.count()
        route = route_for(function)
        return function if route is None else _Routed(route, function)

    def result(self, found: Any) -> Any:
        if type(found) is not Prepared:
            return [self.seen(found)].pop
        if found.matters:
            self.stay_for_good()
        if self.remaining > RENEWAL:
            return found.call
        return map(self.seen_in, map(operator.call, (found.call,))).__next__

    def seen_in(self, found: Any) -> Any:
        if type(found) is tuple and len(found) < FIRST_MEMBERS:
            for item in found:
                self.seen(item)
        return self.seen(found)

    def indexed(self, container: Any) -> Any:
        """`x[i]` is `indexed(x)[i]`."""
        self.count()
        kind = type(container)
        if kind is list or kind is dict or is_proxy(container):
            return container
        if kind is _NDARRAY:
            return _Indexed(self, container)
        if is_library_class(kind):
            return _Indexed(self, _SUBSCRIPTABLE.get(id(container), container))
        return container

    def owner(self, target: Any) -> Any:
        """`x.a = y` is `owner(x).a = y`."""
        self.count()
        kind = type(target)
        is_librarys = (
            kind is not _NDARRAY and is_library_class(kind) and is_defined_by_library(kind)
        )
        return _Updated(self, target) if is_librarys else target

    def updated(self, target: Any) -> Any:
        """`x.a += y` is `updated(x).a += y`."""
        self.count()
        return _Updated(self, target)

    def updated_item(self, container: Any) -> Any:
        """`x[i] += y` is `updated_item(x)[i] += y`."""
        self.count()
        return container if is_proxy(container) else _Updated(self, container)

    def returned(self, value: Any) -> Any:
        """Or yielded. The function may be a library's callback."""
        self.count()
        kind = type(value)
        if not _policy.is_known or kind in _ATOMS or kind is _NDARRAY:
            return value
        if not (is_proxy(value) or _holds_a_proxy(value)):
            return value
        self.stay(RENEWAL)
        frame = calling_frame()
        if frame is not None and frame.f_code.co_name in _CALLED_BY_NUMPY:
            return Handover().give(value)
        caller = outside(frame.f_back if frame else None)
        if caller is None:
            return value
        if caller.f_code.co_filename == "<timeit-src>":
            finish_work()  # It is about to be dropped, and so would never be computed.
        elif not is_users(caller) and is_library_module(caller.f_globals.get("__name__")):
            return Handover().give(value)
        return value

    def timed(self, value: Any) -> Any:
        """The end of what `%time` or `%timeit` measures, and its value."""
        self.count()
        self.stay_for_good()
        finish_work()
        return value


def _is_large_operation(function: Any, left: Any, right: Any) -> bool:
    """Of plain arrays or scalars."""
    traits = OPERATIONS.get(function, ELEMENTWISE)
    if _policy.proxy_class is None and is_negligible(traits, (left, right)):
        return False
    return is_large(operators.size_of_operation(traits, left, right))


def _holds_a_proxy(value: Any) -> bool:
    """Among its first few members, so that the look costs no more than a call."""
    kind: Any = type(value)
    if kind is not dict and kind is not list and not issubclass(kind, tuple):
        return False
    for member in islice(value.values() if kind is dict else value, FIRST_MEMBERS):
        if is_proxy(member):
            return True
    return False


def _dispatches(arguments: tuple[Any, ...]) -> bool:
    """Whether NumPy's own dispatch will bring the call to us, which is the quicker way."""
    for x in arguments:
        if not (is_proxy(x) or type(x) in _SCALARS):
            return False
    return len(arguments) > 0 and is_proxy(arguments[0])


@cclass
class _Routed:
    __slots__ = ("function", "route")

    def __init__(self, route: Any, function: Any) -> None:
        self.route, self.function = route, function

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if self.route is to_ufunc and _dispatches(arguments) and not options:
            return self.function(*arguments)
        return self.route(self.function, arguments, options)


@cclass
class _Indexed:
    """A plain array, or a library's container."""

    __slots__ = ("block", "container")

    def __init__(self, block: Block, container: Any) -> None:
        self.block, self.container = block, container

    def __getitem__(self, index: Any) -> Any:
        container = self.container
        if type(container) is Subscriptable:
            return self.block.seen(container[index])
        if type(container) is not _NDARRAY:
            handover = Handover()
            return self.block.seen(handover.take(container[self.block.give(handover, index)]))
        if is_basic(index) or not _is_work(container, index):
            return container[index]
        self.block.stay(RENEWAL)
        return operators.subscript(container, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        container = self.container
        if type(container) is not _NDARRAY or container.dtype.hasobject:
            container[self.block.give(Handover(), index)] = self.block.give(Handover(), value)
        elif is_proxy(value) or is_proxy(index) or _holds_a_proxy(index):
            self.block.stay(RENEWAL)
            operators.assignment(container, index, value)
        else:
            container[index] = value

    def __delitem__(self, index: Any) -> None:
        del self.container[self.block.give(Handover(), index)]


def _is_work(array: Any, index: Any) -> bool:
    """Whether an index with arrays picks from a plain one as the device might."""
    if is_proxy(index) or _holds_a_proxy(index):
        return True
    if type(index) is not _NDARRAY and type(index) is not tuple:
        return False
    return is_large(picked_size(array, index))


class _Updated:
    """The target of an assignment to an attribute, or of an augmented one."""

    __slots__ = ("parts",)

    def __init__(self, block: Block, target: Any) -> None:
        _keep_parts(self, (block, target))

    def __getattribute__(self, name: str) -> Any:
        block, target = _parts_of(self)
        return _Operand(block, getattr(target, name))

    def __setattr__(self, name: str, value: Any) -> None:
        block, target = _parts_of(self)
        if is_defined_by_library(type(target)):
            value = block.give(Handover(), value)
        setattr(target, name, value)

    def __getitem__(self, index: Any) -> Any:
        block, target = _parts_of(self)
        return _Operand(block, block.indexed(target)[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        block, target = _parts_of(self)
        block.indexed(target)[index] = value


_parts_of, _keep_parts = vars(_Updated)["parts"].__get__, vars(_Updated)["parts"].__set__


class _Operand:
    """The left side of an augmented assignment."""

    __slots__ = ("block", "value")

    def __init__(self, block: Block, value: Any) -> None:
        self.block, self.value = block, value


def _in_place(number: int) -> Any:
    return lambda left, right: left.block.operate(number, left.value, right)


for _number, _name in enumerate(OPERATORS):
    if _WRITES[_number]:
        setattr(_Operand, f"__{_name}__", _in_place(_number))
