"""Lists each GPU, each NPU and the CPU with its providers, and moves one running model through them all."""

import numpy as np
import onnx.parser

import pydxml as dx

# Its sizes are fixed, as an NPU needs.
MODEL = '<ir_version: 10, opset_import: ["": 19]> double (float[1, 64] x) => (float[1, 64] y) { y = Add(x, x) }'


def main() -> None:
    adapters = [each for each in dx.adapters() if each.kind != "software" and each.duplicate_of is None]
    providers = dx.providers()
    for adapter in *adapters, None:
        names = ", ".join(each.short_name for each in providers if each.adapter == adapter)
        print(f"{adapter.kind}  {adapter.description}: {names}" if adapter else f"cpu  The CPU: {names}")

    state = np.ones((1, 64), "f4")
    with dx.Session(onnx.parser.parse_model(MODEL).SerializeToString(), "cpu", cpu_fallback="error") as session:
        step = session.bind({"x": state}, out={"y": state})
        for adapter in *adapters, None:
            where = adapter.description if adapter else "the CPU"
            try:
                session.device = adapter or "cpu"
            except dx.Error as error:  # the session is still where it was
                print(f"Not on {where}: {error}")
                continue
            step.run()
            print(f"{session.provider} on {where} doubles it to {state[0, 0]:g}")


if __name__ == "__main__":
    main()
