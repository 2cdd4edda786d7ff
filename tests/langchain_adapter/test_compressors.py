import pickle

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever, MergerRetriever
from langchain_classic.retrievers.document_compressors import (
    CrossEncoderReranker,
    DocumentCompressorPipeline,
)
from langchain_core.cross_encoders import BaseCrossEncoder

from hybrid_rag import HybridRagError
from langchain_hybrid_rag import BM25Retriever, CrossEncoderRerank, HybridRetriever, RRFCompressor
from tests.fakes import Scorer, ids
from tests.langchain_adapter.parts import Fixed, WordEmbeddings, lettered, shop, texts


def scores(documents):
    return {document.id or document.page_content: document.score for document in documents}


def hybrid():
    return HybridRetriever.from_documents(shop(), embedding=WordEmbeddings())


def test_rrf_over_carried_ranks_is_the_core_s_rrf():
    retriever = hybrid()
    found = retriever.invoke("floor lamp")
    before, expected = scores(found), scores(retriever.invoke("floor lamp", fusion="rrf"))
    assert scores(RRFCompressor().compress_documents(found, "q")) == pytest.approx(expected)
    assert scores(found) == before
    with pytest.raises(HybridRagError, match="sources"):
        RRFCompressor(weights={"sparse": 2}).compress_documents(found, "q")


def test_rrf_over_a_merger_s_lists():
    merged = MergerRetriever(retrievers=[Fixed(letters="ab"), Fixed(letters="bc")]).invoke("q")
    compressor = RRFCompressor(k=0, interleaved=2, weights={"0": 4}, top_n=2)
    assert scores(compressor.compress_documents(merged, "q")) == {"a": 4, "b": 4 / 2 + 1}
    assert texts(RRFCompressor().compress_documents(merged, "q")) == ["b", "a", "c"]
    assert not hasattr(merged[0], "score")
    sources = [BM25Retriever.from_texts(["c"]), Fixed(letters="abc")]
    mixed = MergerRetriever(retrievers=sources).invoke("c")
    assert scores(RRFCompressor(k=0).compress_documents(mixed, "c")) == {
        "c": 1 + 1 / 3,
        "a": 1,
        "b": 1 / 2,
    }


def test_a_chosen_model_gives_langchain_s_order_and_its_own_scores():
    class Theirs(Scorer, BaseCrossEncoder):
        pass

    documents, query = shop(), "oak table lamp"
    found = CrossEncoderRerank(model=Theirs()).compress_documents(documents, query)
    assert found == CrossEncoderReranker(model=Theirs()).compress_documents(documents, query)
    assert scores(found) == {"oak": 2, "lamp": 1, "bulb": 1}
    assert not hasattr(documents[2], "score")
    assert ids(
        CrossEncoderRerank(model=Scorer(), min_score=2).compress_documents(found, query)
    ) == ["oak"]


def test_a_blend_weighs_the_earlier_order():
    for blend, first in {0.1: "a", 1: "c"}.items():
        rerank = pickle.loads(
            pickle.dumps(CrossEncoderRerank(model=Scorer(), top_n=1, blend=blend))
        )
        assert texts(rerank.compress_documents(lettered("abc"), "c")) == [first]


async def test_they_chain_in_a_compression_retriever():
    steps = [RRFCompressor(top_n=3), CrossEncoderRerank(model=Scorer(), top_n=1)]
    retriever = ContextualCompressionRetriever(
        base_retriever=hybrid(), base_compressor=DocumentCompressorPipeline(transformers=steps)
    )
    [found] = await retriever.ainvoke("floor lamp")
    assert [found] == retriever.invoke("floor lamp") == shop()[1:2]
    assert list(found.trace) == ["bm25", "dense", "fusion", "rrf", "rerank"]
    assert [step.compress_documents([], "q") for step in steps] == [[], []]
