"""Eight threads and four more processes read, write and compact one index, checking every answer.

python -m benchmarks.stress [--seconds 300] [--pause 0] [--options '{"vector_index": "hnsw"}']
"""

import argparse
import faulthandler
import json
import tempfile

from tests.stores.embedded.stress import stress


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--pause", type=float, default=0, help="seconds of sleep after each call")
    parser.add_argument("--options", type=json.loads, default={}, help="HybridIndex's, as JSON")
    given = parser.parse_args()
    faulthandler.dump_traceback_later(given.seconds + 180, exit=True)  # a hang is a failure
    with tempfile.TemporaryDirectory() as folder:
        done = stress(folder, given.seconds, pause=given.pause, **given.options)
    print(f"{done.total():,} calls, none wrong: {dict(done)}")


if __name__ == "__main__":
    main()
