"""Runs many kill -9 trials and damage trials. The test suite runs the first few of each.

python -m benchmarks.faults [--trials 200] [--size N] [--options '{"vector_index": "hnsw"}']
"""

import argparse
import json
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.stores.embedded.trials import damage_trial, kill_trial, writers


def run(name, trial, seeds):
    outcomes = Counter()
    for seed in seeds:
        try:
            outcomes[trial(seed)] += 1
        except Exception:
            outcomes["FAILED"] += 1
            print(f"{name} trial {seed}:\n{traceback.format_exc()}", flush=True)
    print(f"{name}: {dict(outcomes)}", flush=True)
    return outcomes["FAILED"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=["kill", "damage"])
    parser.add_argument("--size", type=int, default=300, help="documents in the index")
    parser.add_argument("--options", type=json.loads, default={}, help="HybridIndex's, as JSON")
    given = parser.parse_args()
    seeds, options, failed = range(given.trials), {"size": given.size, **given.options}, 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if given.only != "damage":
            with writers() as server:
                failed += run(
                    "kill", lambda i: kill_trial(server, scratch / str(i), i, **options), seeds
                )
        if given.only != "kill":
            failed += run("damage", lambda i: damage_trial(scratch, i, **options), seeds)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
