"""Rewrites a test module so that its calls, subscripts and operators pass through a `Mirror`."""

import ast
from types import CodeType

HOOK = "_mirror_"
"""The global under which the rewritten code expects the mirror."""

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.Invert: "invert",
}


def _hooked(method: str, *arguments: ast.expr) -> ast.Call:
    hook = ast.Attribute(ast.Name(HOOK, ast.Load()), method, ast.Load())
    return ast.Call(hook, list(arguments), [])


def _operated(node: ast.expr, op: ast.AST, *operands: ast.expr) -> ast.expr:
    name = _OPERATORS.get(type(op))
    if name is None or all(isinstance(operand, ast.Constant) for operand in operands):
        return node
    return ast.copy_location(_hooked("operate", ast.Constant(name), *operands), node)


class _Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        # The call itself stays in the test's frame, which `super` and `locals` look at.
        self.generic_visit(node)
        node.func = ast.copy_location(_hooked("callee", node.func), node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = ast.copy_location(_hooked("subscripted", node.value), node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _operated(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _operated(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) > 1:
            return node
        return _operated(node, node.ops[0], node.left, node.comparators[0])

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        name = ast.Constant("i" + _OPERATORS[type(node.op)])
        value = _hooked("operate", name, ast.Name(node.target.id, ast.Load()), node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)


def rewritten(source: str, filename: str) -> CodeType:
    tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse(source, filename)))
    return compile(tree, filename, "exec")
