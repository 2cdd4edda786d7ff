import json

import pytest
import Stemmer
from llama_index.core import StorageContext, VectorStoreIndex
from llama_index.core.vector_stores.utils import node_to_metadata_dict

from hybrid_rag import HybridRagError
from llama_index_hybrid_rag import BM25Retriever, HybridVectorStore
from tests.llama_index_adapter.parts import WordEmbedding, ids, node, shop, where


def test_each_source_gives_the_same_matches_and_no_padding():
    simple = VectorStoreIndex(shop(), embed_model=WordEmbedding())
    context = StorageContext.from_defaults(vector_store=HybridVectorStore())
    ours = VectorStoreIndex(shop(), embed_model=WordEmbedding(), storage_context=context)
    sources = [{"nodes": shop()}, {"docstore": simple.docstore}, {"index": simple}, {"index": ours}]
    for source in [*sources, {"index": ours.vector_store.client}]:
        retriever = BM25Retriever.from_defaults(**source, similarity_top_k=9)
        assert ids(retriever.retrieve("lamps")) == ["lamp", "bulb"]
        assert retriever.index.embedder is None
    with pytest.raises(HybridRagError, match="exactly one"):
        BM25Retriever.from_defaults(index=simple, nodes=shop())


@pytest.mark.parametrize(
    ("options", "hits", "misses"),
    [
        ({}, ["run", "5021"], ["haus"]),
        ({"stemmer": Stemmer.Stemmer("english"), "language": "english"}, ["run"], ["haus"]),
        ({"stemmer": Stemmer.Stemmer("german")}, ["haus"], ["run"]),
        ({"language": "de"}, ["haus"], ["run"]),
        ({"language": "zh"}, ["绿茶"], ["haus"]),
        ({"language": ["running"]}, ["5021"], ["running"]),
        ({"skip_stemming": True}, ["running"], ["run"]),
        ({"token_pattern": r"\S+"}, ["run", "err_5021"], ["5021"]),
    ],
)
def test_text_options_hold_after_persisting(options, hits, misses, tmp_path):
    built = BM25Retriever([node("a", "running Häuser ERR_5021 喝绿茶")], **options)
    built.persist(tmp_path / "new")
    for retriever in built, BM25Retriever.from_persist_dir(tmp_path / "new"):
        assert [query for query in hits + misses if retriever.retrieve(query)] == hits


@pytest.mark.parametrize("filters", [where("room", "hall"), {"room": "hall"}])
def test_filters_and_k_are_persisted(filters, tmp_path):
    built = BM25Retriever.from_defaults(nodes=shop(), filters=filters, similarity_top_k=7)
    built.persist(str(tmp_path))
    loaded = BM25Retriever.from_persist_dir(str(tmp_path))
    assert (loaded.similarity_top_k, ids(loaded.retrieve("lamp"))) == (7, ["bulb"])
    loaded.persist(tmp_path)
    assert BM25Retriever.from_persist_dir(tmp_path).retrieve("lamp") == built.retrieve("lamp")


def test_a_tokenizer_is_passed_again(tmp_path):
    BM25Retriever.from_defaults(nodes=shop(), tokenizer=str.split).persist(tmp_path)
    with pytest.raises(HybridRagError, match="again"):
        BM25Retriever.from_persist_dir(tmp_path)
    loaded = BM25Retriever.from_persist_dir(tmp_path, tokenizer=str.split)
    assert (ids(loaded.retrieve("oak")), loaded.retrieve("Oak")) == (["oak"], [])


def test_it_reads_the_folder_of_the_class_that_it_replaces(tmp_path):
    with pytest.raises(HybridRagError, match="no persisted"):
        BM25Retriever.from_persist_dir(tmp_path)
    arguments = {"similarity_top_k": 3, "verbose": False, "corpus_weight_mask": [0, 1, 1, 1]}
    (tmp_path / "retriever.json").write_text(json.dumps(arguments))
    lines = (json.dumps(node_to_metadata_dict(each)) + "\n" for each in shop())
    (tmp_path / "corpus.jsonl").write_text("".join(lines))
    assert ids(BM25Retriever.from_persist_dir(tmp_path).retrieve("lamp")) == ["bulb"]
