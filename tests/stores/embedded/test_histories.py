"""Any sequence of calls, through two handles, agrees with a dict."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from pytest import approx

from hybrid_rag import Document, HybridIndex
from tests.oracle import bm25
from tests.stores.embedded.trials import WORDS, HashEmbedder, assert_agrees

names, sources, handles = st.sampled_from("abcdefgh"), st.sampled_from("xy"), st.integers(0, 1)
texts = st.lists(st.sampled_from(WORDS[:5]), min_size=1, max_size=5).map(" ".join)
metadata = st.dictionaries(st.just("n"), st.integers(0, 3))
FILTERS = [
    (None, lambda d: True),
    ({"n": 1}, lambda d: d.metadata.get("n") == 1),
    ({"n": {"$ne": 1}}, lambda d: d.metadata.get("n") != 1),
    ({"n": {"$gte": 2}}, lambda d: d.metadata.get("n", 0) >= 2),
    ({"$or": [{"$source": "x"}, {"n": 0}]}, lambda d: d.source == "x" or d.metadata.get("n") == 0),
]


def documents(source):
    return st.lists(st.builds(Document, texts, id=names, metadata=metadata, source=source))


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.model, self.saved, self.embedder = {}, None, HashEmbedder()
        self.handles = [self.open(), self.open()]

    def open(self, name="index"):
        return HybridIndex(self.scratch / name, embedder=self.embedder)

    def teardown(self):
        for handle in self.handles:
            handle.close()
        shutil.rmtree(self.scratch)

    def drop(self, test):
        gone = [id for id, document in self.model.items() if test(document)]
        return len([self.model.pop(id) for id in gone])

    @rule(by=handles, batch=documents(st.none() | sources))
    def add(self, by, batch):
        self.handles[by].add(batch)
        self.model |= {d.id: d for d in batch}

    @rule(by=handles, batch=documents(st.just("x")))
    def replace(self, by, batch):
        self.handles[by].replace("x", batch)
        self.drop(lambda d: d.source == "x")
        self.model |= {d.id: d for d in batch}

    @rule(by=handles, ids=st.lists(names, max_size=2))
    def delete(self, by, ids):
        assert self.handles[by].delete(ids) == self.drop(lambda d: d.id in ids)

    @rule(by=handles, chosen=st.sampled_from(FILTERS[1:]))
    def delete_by_filter(self, by, chosen):
        assert self.handles[by].delete(filter=chosen[0]) == self.drop(chosen[1])

    @rule(by=handles)
    def reopen(self, by):
        self.handles[by].close()
        self.handles[by] = self.open()

    @rule(by=handles)
    def compact(self, by):
        self.handles[by].compact()

    @rule(by=handles, seed=st.integers(0, 2))
    def reembed(self, by, seed):
        self.embedder, self.saved = HashEmbedder(seed), None
        self.handles[by].reembed(self.embedder)
        self.reopen(1 - by)

    @rule(by=handles)
    def back_up_or_restore(self, by):
        if self.saved is None:
            self.handles[by].backup(self.scratch / "backup")
            self.saved = dict(self.model)
        else:
            with self.open("backup") as backup:
                backup.backup(self.scratch / "index")
            self.model, self.saved = self.saved, None

    @rule(by=handles, query=texts, chosen=st.sampled_from(FILTERS))
    def search(self, by, query, chosen):
        index, (filter, test) = self.handles[by], chosen
        passing = {id for id, document in self.model.items() if test(document)}
        scores = bm25(list(self.model.values()), query)
        hits = index.search(query, filter=filter, mode="bm25")
        assert {h.id: h.score for h in hits} == approx({i: scores[i] for i in passing & {*scores}})
        for mode in ("dense", "hybrid"):
            assert {hit.id for hit in index.search(query, filter=filter, mode=mode)} == passing

    @invariant()
    def the_first_handle_agrees(self):  # the second is left to fall behind
        assert_agrees(self.handles[0], self.model, self.embedder, "qbk qbm")


TestHistories = Histories.TestCase
TestHistories.settings = settings(max_examples=12, stateful_step_count=25)
