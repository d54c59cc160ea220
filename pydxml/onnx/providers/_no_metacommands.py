"""An IDMLDevice that compiles everything with metacommands off.

ONNX Runtime has a switch for that only where it makes the device itself. So a session on ours is given this COM object,
which passes every call on to the real device and adds the flag to the two that compile.
"""

from pydxml.raw import IUnknown, directml, implement

_OFF = directml.DML_EXECUTION_FLAG_DISABLE_META_COMMANDS


class _Proxy:
    def __init__(self, target: directml.IDMLDevice1) -> None:
        self._target = target
        self.abi = target.abi  # serves all the other methods

    def CompileOperator(self, operator: directml.IDMLOperator | None, flags: int, riid: type[IUnknown]) -> IUnknown:
        return self._target.CompileOperator(operator, flags | _OFF, riid)

    def CompileGraph(self, graph: directml.DML_GRAPH_DESC | None, flags: int, riid: type[IUnknown]) -> IUnknown:
        return self._target.CompileGraph(graph, flags | _OFF, riid)


def without_metacommands(device: directml.IDMLDevice) -> directml.IDMLDevice:
    return implement(_Proxy(device.QueryInterface(directml.IDMLDevice1)), directml.IDMLDevice1)
