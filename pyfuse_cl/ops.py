"""The op table: one row for each elementwise function."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    cost: float = 1.0  # float32 additions that take as long on a GPU


OPS: dict[str, Op] = {}
