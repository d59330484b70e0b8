"""Lowers a scatter, which needs no template: each point makes one store, and any family runs it."""

from pyfuse_cl.fusion.evaluator import Evaluator
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.index import Index, Variable
from pyfuse_cl.fusion.kernel import Store
from pyfuse_cl.graph import Instruction
from pyfuse_cl.promotion import BOOL, INT64


def scattered_store(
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
