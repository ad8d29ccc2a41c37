"""The Python expressions allowed in a formula: arithmetic on columns, and a fixed list of functions.

formulaic evaluates them, so each is checked first, whether it was typed or came from a saved fit.
"""

import ast
from dataclasses import dataclass

from formulaic.utils.code import sanitize_variable_names

from retrodict.models.errors import InputError, unknown_name

_NUMPY = "abs sqrt square cbrt log log10 log2 log1p exp expm1 sin cos tan tanh power minimum maximum clip where"
MATH = _NUMPY.split()
_TRANSFORMS = ["C", "I", "center", "scale", "poly", "bs", "cr", "cc"]
_CONTRASTS = [f"contr.{name}" for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS")]
FUNCTIONS = [*MATH, *_TRANSFORMS, *(f"np.{name}" for name in MATH), *_CONTRASTS, "Treatment", "Sum"]
_CONSTANTS = ["np.pi", *_CONTRASTS]
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword)


@dataclass(frozen=True)
class Expression:
    """`names` maps each identifier in `tree` to the name that it stands for, which may have been in backticks."""

    tree: ast.Expression
    names: dict[str, str]
    categories: set[str]


def check_expression(text: str) -> Expression:
    aliases: dict[str, str] = {}
    try:
        tree = ast.parse(sanitize_variable_names(text, {}, aliases).strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(f"{text!r} is not an expression. Put names with spaces or signs in backticks.") from None
    found = Expression(tree, {}, set())

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            found.names[node.id] = aliases.get(node.id, node.id)
        elif isinstance(node, ast.Call):
            if (function := ast.unparse(node.func)) not in FUNCTIONS:
                raise unknown_name("function", function, [name for name in FUNCTIONS if not name.startswith("np.")])
            if function == "C" and node.args and isinstance(node.args[0], ast.Name):
                found.categories.add(aliases.get(node.args[0].id, node.args[0].id))
            for argument in [*node.args, *node.keywords]:
                visit(argument)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
            raise InputError(f"In {text!r}, write a power as **, not as ^.")
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and _are_comparisons(node.left, node.right):
            raise InputError(f"In {text!r}, a sum of comparisons would mean 'or'. To count, write 1*(a > 0) + (b > 0).")
        elif isinstance(node, _STRUCTURE) and not _is_huge_power(node):
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.expr):
                    visit(child)
        elif not _is_harmless_constant(node):
            raise InputError(f"{ast.unparse(node)!r} is not allowed in {text!r}. If it is a name, put it in backticks.")

    visit(tree.body)
    return found


def _are_comparisons(*nodes: ast.AST) -> bool:
    return all(isinstance(node, ast.Compare) for node in nodes)


def _is_harmless_constant(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        # formulaic pastes an expression into quoted code, from which a quotation mark would escape.
        return isinstance(node.value, str | int | float) and not set(str(node.value)) & set("\"'\\\n")
    return isinstance(node, ast.Attribute) and ast.unparse(node) in _CONSTANTS


def _is_huge_power(node: ast.AST) -> bool:
    """Python works out whole-number powers exactly, however long that takes."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow | ast.LShift)):
        return False
    is_small = (
        isinstance(node.right, ast.Constant) and isinstance(node.right.value, int | float) and node.right.value < 100
    )
    return not (
        any(isinstance(part, ast.Name) for part in ast.walk(node)) or is_small or isinstance(node.right, ast.UnaryOp)
    )
