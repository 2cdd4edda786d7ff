"""What one typo in each query costs BM25, and how much of that the Fuzzy stage gives back."""

import random
import re
import time
from string import ascii_lowercase

from harness import DataSet, parser, print_table
from hybrid_rag import Fuzzy


def misspelt(query, seed):
    """A letter deleted, inserted, replaced or swapped, anywhere in a word of four or more."""
    chance = random.Random(f"{seed} {query}")
    words = list(re.finditer(r"\b[A-Za-z]{4,}\b", query))
    typo = query
    while words and typo.lower() == query.lower():
        word, letter = chance.choice(words), chance.choice(ascii_lowercase)
        at = chance.randrange(*word.span())
        pair = min(at, word.end() - 2)
        typo = chance.choice(
            [
                query[:at] + query[at + 1 :],
                query[:at] + letter + query[at:],
                query[:at] + letter + query[at + 1 :],
                query[:pair] + query[pair + 1] + query[pair] + query[pair + 2 :],
            ]
        )
    return typo


def measure(data, seeds):
    with data.index(None) as index:
        chains = {"BM25": index.bm25, "Fuzzy": Fuzzy(index) >> index.bm25}
        row = {}
        for name, chain in chains.items():
            searches = {
                str(seed): lambda query, c=chain, s=seed: c.search(misspelt(query, s))
                for seed in range(seeds)
            }
            scores = data.ndcg(clean=chain.search, **searches)
            row[f"clean, {name}"] = scores.pop("clean")
            row[f"typo, {name}"] = sum(scores.values()) / seeds
        cost = row["clean, BM25"] - row["typo, BM25"]
        gain = row["typo, Fuzzy"] - row["typo, BM25"]
        row["recovered"] = f"{gain / cost:.0%}" if cost > 1e-4 else "-"
        typos = [misspelt(query, seeds) for query in data.queries]
        for name, chain in chains.items():
            started = time.process_time()
            chain.search_batch(typos)
            row[f"ms, {name}"] = f"{(time.process_time() - started) * 1000 / len(typos):.1f}"
    return row


if __name__ == "__main__":
    options = parser(__doc__, 600)
    options.add_argument("--seeds", type=int, default=5, help="typos tried in each query")
    arguments = options.parse_args()
    sets = (DataSet.read(folder, arguments.queries) for folder in arguments.folders)
    print_table({data.name: measure(data, arguments.seeds) for data in sets}, 4)
