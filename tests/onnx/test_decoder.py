"""examples/onnx_decoder.py on a small decoder of each kind, against the same steps on the CPU."""

import json
import sys

import numpy as np
import pytest

import pydxml as dx
from examples import onnx_decoder
from tests.onnx.models import on_the_cpu, proto

WORDS, PROMPT = 50, [3, 14, 15]
GROUPED = """
    sum = ReduceSum(attention_mask, one)  less = Sub(sum, one)  last = Cast<to=6>(less)
    shape = Shape(attention_mask)  length = Gather(shape, second)  total = Cast<to=6>(length)
    mixed, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(
        q, k, v, past_key, past_value, last, total)
"""
JOINED = """
    k4 = Unsqueeze(k, one)  present_key = Concat<axis=2>(past_key, k4)
    v4 = Unsqueeze(v, one)  present_value = Concat<axis=2>(past_value, v4)
    keys = Squeeze(present_key, one)  values = Squeeze(present_value, one)  turned = Transpose<perm=[0,2,1]>(keys)
    scores = MatMul(q, turned)  shares = Softmax(scores)  mixed = MatMul(shares, values)
"""
SHAPES = {"table": (WORDS, 16), "words": (16, WORDS), "wq": (16, 16), "wk": (16, 16), "wv": (16, 16)}
WEIGHTS = {
    name: np.random.default_rng(seed).standard_normal(shape, "f4") / (4 if len(name) == 2 else 1)
    for seed, (name, shape) in enumerate(SHAPES.items())
}


def decoder(attention):
    text = f"""g (int64[1, tokens] input_ids, int64[1, total_length] attention_mask,
            float[1, 1, room, 16] past_key, float[1, 1, room, 16] past_value)
        => (float[1, tokens, {WORDS}] logits, float[1, 1, ?, 16] present_key, float[1, 1, ?, 16] present_value) {{
        x = Gather(table, input_ids)  q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
        {attention}  both = Add(x, mixed)  logits = MatMul(both, words) }}"""
    made = proto(text, opsets='"": 19, "com.microsoft": 1', one=np.int64([1]), second=np.int64(1), **WEIGHTS)
    names = {
        f"{old}_{part}": f"{new}.0.{part}"
        for old, new in (("past", "past_key_values"), ("present", "present"))
        for part in ("key", "value")
    }
    for value in (*made.graph.input, *made.graph.output):
        value.name = names.get(value.name, value.name)
    for names_used in (side for node in made.graph.node for side in (node.input, node.output)):
        names_used[:] = [names.get(name, name) for name in names_used]
    return made.SerializeToString()


def on_the_cpu_alone(data, count):
    cache, tokens, made = [np.zeros((1, 1, 0, 16), "f4")] * 2, PROMPT, []
    for step in range(count):
        feeds = {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, len(PROMPT) + step), "i8")}
        logits, *cache = on_the_cpu(
            data, feeds | {"past_key_values.0.key": cache[0], "past_key_values.0.value": cache[1]}
        )
        made += (tokens := [int(logits[0, -1].argmax())])
    return made


@pytest.mark.parametrize(
    ("attention", "faults"),
    [(GROUPED, ["attention cache", "empty input"]), (JOINED, ["empty input"])],
    ids=["grouped", "joined"],
)
def test_the_tokens_are_the_cpus_and_only_they_are_downloaded(device, monkeypatch, attention, faults):
    data, sizes, real = decoder(attention), [], device._stream.download
    monkeypatch.setattr(device._stream, "download", lambda storage: sizes.append(storage.nbytes) or real(storage))
    with dx.Session(data, device, self_check=False) as session:  # the check downloads its first inputs
        made = list(onnx_decoder.generate(session, PROMPT, 8, in_place=attention is GROUPED))
        assert [each.fault for each in session.workarounds] == faults
    assert made == on_the_cpu_alone(data, 8)
    assert len(set(made)) > 2
    assert (len(sizes), max(sizes)) == (8, 8)


def test_the_program_prints_text(tmp_path, monkeypatch, capsys):
    (tmp_path / "model.onnx").write_bytes(data := decoder(GROUPED))
    words = {"type": "WordLevel", "vocab": {f"w{number}": number for number in range(WORDS)}, "unk_token": "w0"}
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": words})
    )
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "w3 w14 w15", "--tokens", "4"])
    onnx_decoder.main()
    assert capsys.readouterr().out.replace(" ", "").split() == [
        "".join(f"w{n}" for n in PROMPT + on_the_cpu_alone(data, 4))
    ]
