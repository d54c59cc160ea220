"""DirectML's operators as functions on tensors and arrays.

Each function's help has an example, which assumes `import numpy as np` and `from pydxml import ops`. Given no tensor,
as in those examples, a function runs on the default device.
"""

from pydxml.compute.api.functions import *  # noqa: F403
from pydxml.compute.api.functions import __all__ as __all__
