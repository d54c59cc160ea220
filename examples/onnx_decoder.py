"""Generates text with an ONNX decoder whose key-value cache never leaves the device.

    python onnx_decoder.py MODEL_FOLDER "The capital of France is"

The folder holds tokenizer.json and model.onnx, a decoder with inputs named past_key_values.* and outputs named
present.*, as Optimum and onnxruntime-genai export them. It needs `pip install "tokenizers>=1"`.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import pydxml as dx
from pydxml import ops


def generate(session: dx.Session, prompt: Sequence[int], count: int, *, in_place: bool) -> Iterator[int]:
    """The likeliest next token, `count` times. `in_place` is for models with GroupQueryAttention."""
    device, names = session.device, {info.name for info in session.inputs}
    assert device, "the cache stays on a device of DirectML's"
    room = len(prompt) + count if in_place else 0
    cache = {}
    for info in session.inputs:
        if info.name.startswith("past_key_values"):
            assert info.shape and info.dtype
            cache[info.name] = device.tensor(
                np.zeros((1, int(info.shape[1] or 0), room, int(info.shape[3] or 0))), info.dtype
            )
    presents = {name: name.replace("past_key_values", "present") for name in cache}

    tokens, seen = list(prompt), 0
    for _ in range(count):
        total = seen + len(tokens)
        inputs = {"input_ids": [tokens], "attention_mask": [[1] * total], "position_ids": [list(range(seen, total))]}
        # With `out`, each present is written over its own past. Without, it is a new tensor, one token longer.
        out = {presents[name]: past for name, past in cache.items()} if in_place else None
        results = session.run({**{name: each for name, each in inputs.items() if name in names}, **cache}, out=out)
        cache = {name: results[present] for name, present in presents.items()}
        tokens, seen = [int(ops.argmax(results["logits"][0, -1]).item())], total
        yield tokens[0]


def main() -> None:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=20)
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
    with dx.Session(arguments.folder / "model.onnx") as session:
        in_place = any(each.fault.startswith("attention") for each in session.workarounds)
        made = generate(session, tokenizer.encode(arguments.prompt).ids, arguments.tokens, in_place=in_place)
        print(arguments.prompt + tokenizer.decode(list(made)))


if __name__ == "__main__":
    main()
