"""`python3 -m tools.testbed -m tests.onnx.sweep --seeds 0:1000` prints the models that a session gets wrong."""

import argparse
import json
import sys
from pathlib import Path

from tests.onnx.sweep import campaign


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:1000", help="START:END, or some with commas between them")
    parser.add_argument("--only", nargs="+", default=[None], metavar="OPERATOR", help="such as Pad or ms.Attention")
    parser.add_argument("--mood", choices=["plain", "empty", "extreme", "large"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--options", type=json.loads, default={}, help="""for Session: '{"workarounds": false}'""")
    parser.add_argument("--log", type=Path, help="a file for every result, as lines of JSON")
    parser.add_argument("--serve", type=json.loads, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.serve is not None:
        return campaign.serve(flags.serve)
    seeds = range(*map(int, flags.seeds.split(":"))) if ":" in flags.seeds else [*map(int, flags.seeds.split(","))]

    def log(result):
        if flags.log:
            with flags.log.open("a") as file:
                print(json.dumps(result), file=file)
        for line in campaign.failures([result]):
            print(line, flush=True)

    requests = [(seed, name, flags.mood) for seed in seeds for name in flags.only]
    results = campaign.run(requests, flags.workers, log, **flags.options)
    print(campaign.summary(results))
    return bool(campaign.failures(results))


if __name__ == "__main__":
    sys.exit(main())
