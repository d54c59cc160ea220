"""Faults of matrix products."""

from __future__ import annotations

import string
from typing import Any

from pydxml.onnx.loading._analysis import Analysis
from pydxml.onnx.loading._graph import Node, followers_of, rank_of
from pydxml.onnx.loading._operators import VIEWS
from pydxml.onnx.workarounds._base import BaseWorkaround, is_real
from pydxml.onnx.workarounds._builder import END, Builder, Unavailable
from pydxml.onnx.workarounds._functions import SpelledOut

MOST_PRODUCT_AXES = 4
PRODUCTS = {"MatMul", "MatMulInteger", "QLinearMatMul"}


def second_factor(node: Node) -> int:
    return 3 if node.operator == "QLinearMatMul" else 1


def _with_factors(node: Node, op: Builder, first: Any, second: Any) -> Any:
    return op.again(first, *node.inputs[1 : second_factor(node)], second)


class FusedProduct(SpelledOut):
    name = "fused product"
    operators = {"ms.FusedMatMul", "ms.FusedMatMulActivation"}
    problem = "is refused above rank 4, and is wrong on vectors and on nothing"
    case = "(float[2,1,1,2,3] a, float[2,3] b) => (y) { y = com.microsoft.FusedMatMul<transB = 1>(a, b) }"

    def match(self, node: Node, known: Analysis) -> object:
        ranks = {*map(rank_of, node.inputs)} - {None}
        return not ranks <= {2, 3, 4} or (
            any(map(known.may_be_empty, node.inputs)) and None not in map(rank_of, node.inputs)
        )


class VectorFactor(BaseWorkaround):
    name = "vector factor"
    operators = PRODUCTS
    problem = "uses only the first element of a 1-D second operand"
    effect = "that operand becomes a column"
    case = "(float[4,3] a, float[3] b) => (y) { y = MatMul(a, b) }"

    def match(self, node: Node, known: Analysis) -> object:
        return rank_of(node.input(second_factor(node))) in (1, None)

    def rewrite(self, node: Node, op: Builder) -> Any:
        factor, first_rank = node.input(second_factor(node)), rank_of(node.x)
        if rank_of(factor) == 1:
            product = _with_factors(node, op, node.x, op("Unsqueeze", factor, axes=[1]))
            return op("Squeeze", product, axes=[first_rank - 1 if first_rank else -1])
        sizes = op("Shape", factor)
        added = op.cast(op("Equal", op("Shape", sizes), [1]), "i8")  # how many axes: one or none
        product = _with_factors(node, op, node.x, op("Reshape", factor, op.join(sizes, op.slice([1], 0, added))))
        sizes = op("Shape", product)
        return op("Reshape", product, op.slice(sizes, 0, op("Sub", op("Shape", sizes), added)))


class SoftmaxOfAProduct(BaseWorkaround):
    name = "softmax of a product"
    operators = {"MatMul", "ms.FusedMatMul", "ms.FusedMatMulActivation"}
    problem = "is merged with a Softmax, whose axis is then counted in its first operand and not in its result"
    effect = "that operand gets the result's rank"
    case = """(float[3] a, float[3,6] b) => (y) <float k = {0.5}> { p = MatMul(a, b)  s = Mul(p, k)  y = Softmax(s) }"""

    def match(self, node: Node, known: Analysis) -> object:
        first, second = map(rank_of, node.inputs)
        followers = followers_of(node.y, VIEWS | {"Cast", "Div", "Dropout", "Expand", "Mul"})
        has_a_softmax = node.get("activation") == "Softmax" or any(each.operator == "Softmax" for each in followers)
        return first and second and first < second and has_a_softmax

    def rewrite(self, node: Node, op: Builder) -> Any:
        first, second = (rank_of(each) or 0 for each in node.inputs)
        y = op.again(op("Unsqueeze", node.x, axes=[*range(second - first)]))
        return op("Squeeze", y, axes=[second - 2]) if first == 1 else y


class HighRankProduct(BaseWorkaround):
    name = "product rank"
    operators = PRODUCTS
    problem = "is refused above rank 4"
    effect = "its batch axes become one"
    case = "(float[2,1,2,4,3] a, float[2,1,3,2] b) => (y) { y = MatMul(a, b) }"

    def match(self, node: Node, known: Analysis) -> object:
        return max(rank_of(node.input(at)) or 0 for at in (0, second_factor(node))) > MOST_PRODUCT_AXES

    def rewrite(self, node: Node, op: Builder) -> Any:
        a, b = node.x, node.input(second_factor(node))
        first, second = rank_of(a), rank_of(b)
        has_scales_by_item = any((rank_of(each) or 0) > 1 for each in node.inputs if each not in (a, b))
        if first is None or second is None or has_scales_by_item:
            raise Unavailable
        if second == 2:
            product = _with_factors(node, op, op("Flatten", a, axis=first - 1), b)
            return op.reshape(product, op.join(op.slice(op("Shape", a), 0, -1), op.size(b, 1)), first)
        rank, a = max(first, second), op("Unsqueeze", a, axes=[0]) if first == 1 else a
        mine, theirs = (
            op.join([1] * (rank + 1 - count), op.slice(op("Shape", each), 0, -2))
            for each, count in ((a, max(first, 2)), (b, second))
        )
        batch = op.slice(op("Where", op("Equal", mine, 1), theirs, mine), 1, END)

        def stacked(factor: Any) -> Any:
            rows = op("Flatten", op("Expand", factor, op.join(batch, [1, 1])), axis=rank - 2)
            return op.reshape(rows, op.join(op.size(rows, 0), op.slice(op("Shape", factor), -2, END)), 3)

        product = _with_factors(node, op, stacked(a), stacked(b))
        sizes = op.join(batch, op.slice(op("Shape", product), 1 + (first == 1), END))
        return op.reshape(product, sizes, rank - (first == 1))


def _terms(einsum: Node) -> list[str]:
    """Those of the operands, and then of the result."""
    terms, arrow, result = einsum.get("equation").replace(" ", "").partition("->")
    once = sorted(each for each in terms if each.isalpha() and terms.count(each) == 1)
    return [*terms.split(","), result if arrow else "..." * ("." in terms) + "".join(once)]


def _letters(einsum: Node) -> list[set[str]]:
    return [set(term) - {"."} for term in _terms(einsum)]


class OneSidedSum(BaseWorkaround):
    name = "one-sided sum"
    operators = {"Einsum"}
    problem = "crashes where it sums over an axis that only one of its two operands has"
    effect = "that sum is taken first"
    case = '(float[3,4] a, float[2,4] b) => (y) { y = Einsum<equation = "ik,jk->i">(a, b) }'

    def match(self, node: Node, known: Analysis) -> object:
        first, *others, result = _letters(node)
        return len(others) == 1 and (first ^ others[0]) - result and is_real(node.x)

    def rewrite(self, node: Node, op: Builder) -> Any:
        *terms, result = _terms(node)
        kept = ["".join(each for each in own if each in f".{other}{result}") for own, other in (terms, terms[::-1])]
        kept = ["".join(dict.fromkeys(term.replace("...", "."))).replace(".", "...") for term in kept]
        operands = (
            value if old == new else op("Einsum", value, equation=f"{old}->{new}")
            for value, old, new in zip(node.inputs, terms, kept, strict=True)
        )
        return op.again(*operands, equation=f"{','.join(kept)}->{result}")


class SeveralSums(BaseWorkaround):
    name = "several sums"
    operators = {"Einsum"}
    problem = "crashes where it sums over several axes of two operands"
    effect = "those become one"
    case = '(float[2,3,2] a, float[3,2,4] b) => (y) { y = Einsum<equation = "nhd,hdo->no">(a, b) }'

    @staticmethod
    def _summed(node: Node) -> str:
        first, *others, result = _letters(node)
        return "".join(sorted((first & others[0]) - result)) if len(others) == 1 else ""

    def match(self, node: Node, known: Analysis) -> object:
        return len(self._summed(node)) > 1 and is_real(node.x)

    def rewrite(self, node: Node, op: Builder) -> Any:
        *terms, result = _terms(node)
        summed, operands, merged = self._summed(node), [], []
        for value, term in zip(node.inputs, terms, strict=True):
            letters = term.replace("...", "")
            if len({*letters}) < len(letters) or (rank := rank_of(value) if "." in term else len(term)) is None:
                raise Unavailable
            kept = "".join(each for each in term if each not in summed)
            turned = value if term == kept + summed else op("Einsum", value, equation=f"{term}->{kept}{summed}")
            count = op("ReduceProd", op.slice(op("Shape", turned), outer := rank - len(summed), rank))
            sizes = op.join(*(op.size(turned, axis) for axis in range(outer)), count)
            operands.append(op.reshape(turned, sizes, outer + 1))
            merged.append(kept + summed[0])
        return op.again(*operands, equation=f"{','.join(merged)}->{result}")


class DotProducts(BaseWorkaround):
    name = "dot products"
    operators = {"Einsum"}
    problem = "crashes where it sums, and keeps no axis that only one of its two operands has"
    effect = "one operand gets such an axis, of size 1"
    case = '(float[4] a, float[4] b) => (y) { y = Einsum<equation = "i,i->">(a, b) }'

    def match(self, node: Node, known: Analysis) -> object:
        first, *others, result = map(set, _terms(node))
        return len(others) == 1 and result <= first & others[0] and result != first | others[0] and is_real(node.x)

    def rewrite(self, node: Node, op: Builder) -> Any:
        first, second, result = _terms(node)
        if not (free := [each for each in string.ascii_letters if each not in first + second]):
            raise Unavailable
        y = op.again(op("Unsqueeze", node.x, axes=[0]), equation=f"{free[0]}{first},{second}->{free[0]}{result}")
        return op("Squeeze", y, axes=[0])


class ManyLetters(BaseWorkaround):
    """Its matrix product has rows, columns, the axis that is summed, and two axes more."""

    name = "many letters"
    operators = {"Einsum"}
    problem = "drops an axis, or crashes, where it sums and keeps three besides its rows and columns"
    effect = "it becomes a MatMul"
    case = '(float[2,3,2,4] a, float[2,3,2,4,2] b) => (y) { y = Einsum<equation = "abck,abckn->abcn">(a, b) }'

    def match(self, node: Node, known: Analysis) -> object:
        first, *others, result = _letters(node)
        if len(others) != 1 or not is_real(node.x) or "." in node.get("equation"):  # with that it runs on the CPU
            return False
        return first & others[0] - result and len(result) - bool(first - others[0]) - bool(others[0] - first) > 2

    def rewrite(self, node: Node, op: Builder) -> Any:
        first, second, result = _terms(node)
        [summed] = {*first} - {*result}
        batch, rows, columns = (
            "".join(each for each in result if (each in first, each in second) == sides)
            for sides in ((True, True), (True, False), (False, True))
        )
        factors, sizes = [], []
        for value, term, own in zip(node.inputs, (first, second), (rows, columns), strict=True):
            turned = op("Einsum", value, equation=f"{term}->{batch}{summed}{own}")
            shape, outer = op("Shape", turned), len(batch) + 1
            sizes.append(op.slice(shape, outer, END))
            count = op("ReduceProd", sizes[-1]) if own else [1]
            factors.append(op.reshape(turned, op.join(op.slice(shape, 0, outer), count), outer + 1))
        order = [*range(len(batch)), len(batch) + 1, len(batch)]
        product = op("MatMul", op("Transpose", factors[0], perm=order), factors[1])
        whole = op.reshape(product, op.join(op.slice(op("Shape", product), 0, -2), *sizes), len(result))
        return op("Transpose", whole, perm=[(batch + rows + columns).index(each) for each in result])
