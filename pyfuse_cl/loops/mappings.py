"""Dicts, sets and deques as the lists that `library/tables.py` keeps them in, and back again.

A dict that is only given constant strings as keys is a *record*, laid out as an instance is. Any
other is a *table*, as sets and deques are.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import Any

from pyfuse_cl.loops.reader import MISSING

DICTS = (dict, defaultdict, Counter)
SETS = (set, frozenset)
KINDS = (*DICTS, *SETS, deque)
KEYS = "(keys)"  # the field with those of a record that a kernel made, in their order
LIVE = -1  # The end of an entry that has been removed is how many entries there were then.

_FIELDS: dict[str, Callable[[Any], Any]] = {
    "_keys": list,
    "_values": lambda x: list(x.values() if isinstance(x, dict) else x),
    "_ends": lambda x: [LIVE] * len(x),
    "_count": len,
    "_index": lambda x: 0,
    "_first": lambda x: 0,
    "_changes": lambda x: 0,
    "_most": lambda x: x.maxlen,
    "_factory": lambda x: x.default_factory,
}


def field_of(item: Any, name: str, is_table: bool) -> Any:
    """Of an instance, too."""
    if is_table:
        return _FIELDS[name](item) if name in _FIELDS else MISSING
    return (item if type(item) is dict else vars(item)).get(name, MISSING)


class Refill:
    """Assigning a table's fields to any key of this brings the table up to date."""

    def __init__(self, table: Any) -> None:
        self._table, self._start = table, len(table)

    def __setitem__(self, _: object, fields: dict[str, Any]) -> None:
        table = self._table
        if type(table) is deque:
            items = list(fields.get("_values", table))[fields.get("_first", 0) :]
            if len(items) != len(table) or any(map(operator.is_not, items, table)):
                table.clear()
                table.extend(items)
            return
        keys, ends = fields.get("_keys") or list(table), fields.get("_ends", [])
        removed = [(end, n) for n, end in enumerate(ends) if end != LIVE]
        if type(table) is set:  # Its order depends on all that has happened to it.
            at = self._start
            for end, n in sorted(removed):
                table.update(keys[at:end])
                table.discard(keys[n])
                at = end
            table.update(keys[at:])
        elif type(table) in DICTS:
            for _end, n in removed:
                table.pop(keys[n], None)
            pairs = zip(keys, fields.get("_values", ()), strict=False)
            if removed:
                pairs = (x for x, end in zip(pairs, ends, strict=False) if end == LIVE)  # type: ignore[assignment]
            dict.update(table, pairs)
