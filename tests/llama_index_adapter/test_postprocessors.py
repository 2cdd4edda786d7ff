import pickle

import pytest
from llama_index.core.callbacks import CallbackManager, CBEventType, LlamaDebugHandler
from llama_index.core.schema import MetadataMode, NodeWithScore

from hybrid_rag import HybridRagError
from llama_index_hybrid_rag import (
    BM25Retriever,
    CrossEncoderRerank,
    FusionRetriever,
    HybridRetriever,
    RRFPostprocessor,
)
from tests.fakes import Scorer
from tests.llama_index_adapter.parts import Fixed, WordEmbedding, ids, node, shop


def scores(results):
    return {result.node_id: result.score for result in results}


def test_rrf_over_carried_ranks_is_the_core_s_rrf():
    retriever = HybridRetriever.from_nodes(shop(), embedder=WordEmbedding(), similarity_top_k=9)
    found = retriever.retrieve("floor lamp")
    before = scores(found)
    expected = {hit.id: hit.score for hit in retriever.index.search("floor lamp", fusion="rrf")}
    assert scores(RRFPostprocessor().postprocess_nodes(found)) == pytest.approx(expected)
    assert scores(found) == before


def test_rrf_weights_go_by_source():
    sources = {"x": Fixed(a=2, b=1), "y": Fixed(b=2, c=1)}
    found = FusionRetriever(sources, similarity_top_k=None).retrieve("q")
    fused = RRFPostprocessor(k=0, weights={"x": 4}, top_n=2).postprocess_nodes(found)
    assert [(f.node_id, f.score) for f in fused] == [("a", 4), ("b", 4 / 2 + 1)]
    with pytest.raises(HybridRagError, match="sources"):
        RRFPostprocessor(weights={"bm25": 2}).postprocess_nodes(found)


def test_rrf_over_lists_laid_end_to_end():
    plain = Fixed(a=0.9, b=0.8).retrieve("q") + Fixed(c=7, b=5).retrieve("q")
    assert scores(RRFPostprocessor(k=0).postprocess_nodes(plain)) == {"a": 1, "b": 1, "c": 1}
    ours = [f for query in ("desk", "lamp") for f in BM25Retriever(shop()).retrieve(query)]
    fused = RRFPostprocessor(k=0).postprocess_nodes(ours)
    assert (scores(fused), len(fused[0].ranks)) == ({"lamp": 2, "bulb": 0.5}, 2)


@pytest.mark.parametrize("score", [0.5, None])
async def test_reranking_reads_embed_content_and_changes_no_input(score):
    nodes, model = [*shop(), node("twin", "oak dining table", room="hall")], Scorer()
    nodes[0].excluded_embed_metadata_keys = ["room"]
    found = [NodeWithScore(node=each, score=score) for each in nodes]
    handler = LlamaDebugHandler()
    rerank = CrossEncoderRerank(
        model=model, keep_retrieval_score=True, callback_manager=CallbackManager([handler])
    )
    best = await rerank.apostprocess_nodes(found, query_str="oak table")
    assert scores(best) == {"oak": 2, "twin": 2}
    assert [text for _, text in model.pairs] == [n.get_content(MetadataMode.EMBED) for n in nodes]
    assert best[0].metadata["retrieval_score"] == score
    assert best[0].get_content(MetadataMode.LLM) == nodes[2].get_content(MetadataMode.LLM)
    assert (found[2].score, found[2].metadata) == (score, {"room": "hall"})
    [(_, end)] = handler.get_event_pairs(CBEventType.RERANKING)
    assert end.payload["nodes"] == best


def test_reranking_can_blend_with_the_earlier_order():
    found = Fixed(a=0.9, b=0.5, c=0.1).retrieve("q")
    for blend, first in {0.1: "a", 1: "c"}.items():
        rerank = CrossEncoderRerank(1, Scorer(), blend=blend)
        assert ids(rerank.postprocess_nodes(found, query_str="c")) == [first]


def test_a_pickled_postprocessor_works_the_same():
    found = Fixed(a=0.9, b=0.5).retrieve("q")
    for step in CrossEncoderRerank(1, Scorer()), RRFPostprocessor(k=1):
        twin = pickle.loads(pickle.dumps(step))
        assert (
            twin.postprocess_nodes(found, query_str="b")
            == step.postprocess_nodes(found, query_str="b")
            != []
        )


def test_edges():
    rerank = CrossEncoderRerank(model=Scorer())
    assert (
        rerank.postprocess_nodes([], query_str="q")
        == RRFPostprocessor().postprocess_nodes([])
        == []
    )
    with pytest.raises(HybridRagError, match="query"):
        rerank.postprocess_nodes(Fixed(a=1).retrieve("q"))
    with pytest.raises(ValueError, match="topn"):
        RRFPostprocessor(topn=1)
