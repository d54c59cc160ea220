from pydxml import ops
from tests.operators.cases import Call, case, floats


@case("REDUCE")
def reduce():
    x = floats(2, 3, 4)
    return Call(ops.reduce, x, "sum", axes=[0, -1], expect=x.sum((0, 2)))
