"""Small shaders for the tests."""

from functools import cache

import pydxml as dx


@cache
def shader(declarations, body, *arguments, threads=1):
    source = f"{declarations}\n[numthreads({threads}, 1, 1)] void main(uint i : SV_DispatchThreadID) {{ {body} }}"
    return dx.Shader(source, arguments=arguments)


def doubler(form="structured"):
    """y = 2 * x, for floats."""
    if form == "raw":
        return shader(
            "ByteAddressBuffer x; RWByteAddressBuffer y;", "y.Store(4 * i, asuint(2 * asfloat(x.Load(4 * i))));"
        )
    kind = {"structured": "StructuredBuffer", "typed": "Buffer"}[form]
    return shader(f"{kind}<float> x; RW{kind}<float> y;", "y[i] = 2 * x[i];")
