"""Stand-ins for hardware that the tests do not have.

`machines` describes modelled machines, `modelled` serves one through native DXCore and DXGI stand-ins, and `d3d12`
controls the test bed's d3d12.dll.
"""

from tests.standins import machines
from tests.standins._modelled import environment, folder, modelled

__all__ = ["environment", "folder", "machines", "modelled"]
