import asyncio
import threading

import pytest
from llama_index.core import QueryBundle, VectorStoreIndex
from llama_index.core.llms import CompletionResponse, MockLLM
from llama_index.core.retrievers import QueryFusionRetriever

from hybrid_rag import HybridRagError
from llama_index_hybrid_rag import BM25Retriever, FusionRetriever
from tests.llama_index_adapter.parts import Fixed, WordEmbedding, ids, node, shop


@pytest.mark.parametrize("use_async", [False, True])
async def test_scores_are_weighted_reciprocal_ranks(use_async):
    sources = {"x": Fixed(a=9, b=8), "y": Fixed(c=1, b=1), "z": Fixed(d=None)}
    retriever = FusionRetriever(
        sources, retriever_weights=[1, 2, 0.5], similarity_top_k=None, use_async=use_async
    )
    for found in retriever.retrieve("q"), await retriever.aretrieve("q"):
        assert ids(found) == ["b", "c", "a", "d"]
        assert [f.score for f in found] == pytest.approx([3 / 62, 2 / 61, 1 / 61, 0.5 / 61])
        assert found[0].ranks == {"x": 2, "y": 2}


@pytest.mark.parametrize("mode", ["simple", "relative_score", "dist_based_score"])
def test_the_other_modes_score_as_llama_index_s_do(mode):
    sources = [Fixed(a=9, b=4, c=0.1), Fixed(c=0.9, d=0.5, b=0.2), Fixed()]
    options = {"mode": mode, "similarity_top_k": 9, "num_queries": 1, "use_async": False}
    ours = FusionRetriever(sources, **options).retrieve("q")
    theirs = QueryFusionRetriever(sources, MockLLM(), **options).retrieve("q")
    assert {f.node_id: f.score for f in ours} == pytest.approx({f.node_id: f.score for f in theirs})


def test_equal_content_under_two_ids_is_one_node():
    sources = [BM25Retriever([node(id, "lamp")]) for id in "ab"]
    assert [f.ranks for f in FusionRetriever(sources).retrieve("lamp")] == [{"0": 1, "1": 1}]


def test_each_retriever_embeds_the_query_with_its_own_model():
    indexes = [VectorStoreIndex(shop(), embed_model=WordEmbedding(size=n)) for n in (32, 64)]
    retriever = FusionRetriever([index.as_retriever() for index in indexes], use_async=False)
    query = QueryBundle("oak dining table")
    assert (retriever.retrieve(query)[0].ranks, query.embedding) == ({"0": 1, "1": 1}, None)


async def test_the_loop_runs_while_a_retriever_without_an_async_form_works():
    released = threading.Event()

    class Waiting(Fixed):
        def _retrieve(self, query_bundle):
            assert released.wait(10), "the loop was blocked"
            return super()._retrieve(query_bundle)

    asyncio.get_running_loop().call_later(0.05, released.set)
    assert ids(await FusionRetriever([Waiting(a=1)]).aretrieve("q")) == ["a"]


async def test_an_llm_writes_more_queries():
    class Rewriter(MockLLM):
        def complete(self, prompt, **options):
            return CompletionResponse(text="one\n\ntwo\nthree")

    source = Fixed(a=1)
    retriever = FusionRetriever([source], Rewriter(), num_queries=3, use_async=False)
    assert retriever.retrieve("q") == await retriever.aretrieve("q")
    assert source.queries == ["q", "one", "two"] * 2


@pytest.mark.parametrize("bad", [{"num_queries": 2}, {"mode": "x"}, {"retriever_weights": [1, 2]}])
def test_bad_arguments(bad):
    with pytest.raises(HybridRagError):
        FusionRetriever([Fixed()], **bad)
