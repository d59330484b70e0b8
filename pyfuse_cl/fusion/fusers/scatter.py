"""Writes through integer arrays."""

from pyfuse_cl.fusion.evaluator import Evaluator
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.index import Index, Variable
from pyfuse_cl.fusion.kernel import Store
from pyfuse_cl.fusion.lowering import PointwiseRoutine
from pyfuse_cl.graph import Instruction, Output, same_shape
from pyfuse_cl.promotion import BOOL, INT64


def _store(
    evaluator: Evaluator, node: int, own: Instruction, domain: tuple[Variable, ...], point: Index
) -> Store:
    assert own.region is not None
    address = evaluator.indexer.address(own.region, point)
    valid: list[Expression] = []
    for number, (extent, stride) in enumerate(own.indexed, 2):
        chosen = evaluator.cast(evaluator.operand(node, number, point), INT64)
        address = address.plus(evaluator.indexer.lookup(chosen, extent), stride)
        for test, bound in (("greater_equal", -extent), ("less", extent)):
            limit = evaluator.make(Term.POSITION, INT64, index=Index((), bound))
            valid.append(evaluator.apply(test, BOOL, chosen, limit))
    value = evaluator.cast(evaluator.operand(node, 1, point), own.dtype)
    return Store(node, domain, address.unassumed(), value, evaluator.conjunction(valid), own.fold)


SCATTER = PointwiseRoutine(
    "scatter",
    {"whole": same_shape, "values": same_shape},  # and then the indices
    (Output("scatter", "whole", epilogue=False),),
    in_place=True,
    store=_store,
)
"""The whole, with the values written at `region` moved as for a gather. Points with an index out of
range are skipped. Where points collide one of them wins, or, with a `fold` ("sum", "min" or "max"
of 32-bit integers), all are combined with the old element."""
