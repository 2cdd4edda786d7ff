"""nDCG@10 on corpora in two languages, made of one judged set's documents and another's."""

import argparse
import random

from harness import DataSet, print_table
from quality import measure
from vector_cache import CachedEmbedder


def mixed(judged, other, count):
    """`count` of the other set's documents come in. In a translation, each replaces its twin."""
    drawn = random.Random(0).sample(other.documents, min(int(count), len(other.documents)))
    documents = {document.id: document for document in judged.documents}
    translation = documents.keys() == {document.id for document in other.documents}
    for each in drawn:
        id = each.id if translation else f"other {each.id}"
        documents[id] = type(each)(each.text, id=id, title=each.title)
    name = f"{judged.name} with {len(drawn):,} of {other.name}"
    return DataSet(name, list(documents.values()), judged.judgments)


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("mixtures", nargs="+", metavar="JUDGED,OTHER,COUNT")
    rows, embedder = {}, CachedEmbedder()
    for judged, other, count in (each.split(",") for each in command.parse_args().mixtures):
        data = mixed(DataSet.read(judged, 600), DataSet.read(other), count)
        rows[data.name] = measure(data, embedder, peers=False)
    print_table(rows)
