"""Running DxDispatch's model files: `Model("dml_reduce.json").run().resources["output"]`."""

from pydxml.dispatch._model import Model, Result
from pydxml.dispatch._records import ModelError
from pydxml.dispatch._timing import Statistics, Timing

__all__ = ["Model", "ModelError", "Result", "Statistics", "Timing"]
