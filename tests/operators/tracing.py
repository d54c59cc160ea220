"""What a call would dispatch where there are no shaders, found without running it."""

from pydxml.compute.ir._description import Description
from pydxml.compute.jit._joining import Joiner
from pydxml.compute.rewrite._rewriting import rewritten


def descriptions(device, function, /, *args, **kwargs):
    joiner = Joiner(device)
    with joiner.tracing():
        function(*args, **kwargs)
    return [node.work for node in rewritten(joiner.trace).nodes if isinstance(node.work, Description)]
