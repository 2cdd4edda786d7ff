import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_classic import retrievers as classic
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore

from hybrid_rag import HybridRagError
from langchain_hybrid_rag import BM25Retriever, EnsembleRetriever
from tests.fakes import ids
from tests.langchain_adapter.parts import Fixed, Recorder, WordEmbeddings, shop, texts


async def test_scores_are_weighted_reciprocal_ranks():
    sources = [Fixed(letters="ab"), RunnableLambda(lambda query: ["b", "c"])]
    retriever = EnsembleRetriever(retrievers=sources, weights=[1, 2], c=10)
    for found in retriever.invoke("q"), await retriever.ainvoke("q"):
        assert texts(found) == ["b", "c", "a"]
        assert [d.score for d in found] == pytest.approx([1 / 12 + 2 / 11, 2 / 12, 1 / 11])
    assert texts(retriever.invoke("q", k=1)) == ["b"]


@settings(max_examples=50)
@given(
    lists=st.tuples(st.text("abcde", max_size=5), st.text("abcde", max_size=5)),
    weights=st.sampled_from([None, [0.3, 0.7], [0, 1]]),
    id_key=st.sampled_from([None, "letter"]),
)
def test_the_order_is_langchain_s(lists, weights, id_key):
    sources = [Fixed(letters=letters) for letters in lists]
    arguments = {"retrievers": sources, "weights": weights, "id_key": id_key}
    assert EnsembleRetriever(**arguments).invoke("q") == classic.EnsembleRetriever(
        **arguments
    ).invoke("q")


async def test_the_config_and_callbacks_reach_each_retriever():
    source = Fixed(letters="a").configurable_fields(letters=ConfigurableField("letters"))
    retriever, handler = EnsembleRetriever(retrievers=[source]), Recorder()
    config = {"configurable": {"letters": "xy"}, "callbacks": [handler]}
    assert texts(retriever.invoke("q", config)) == ["x", "y"]
    outer, inner = handler.starts
    assert (inner["parent_run_id"], inner["tags"]) == (outer["run_id"], ["retriever_1"])
    assert texts(await retriever.ainvoke("q", config)) == ["x", "y"]
    assert [spec.id for spec in retriever.config_specs] == ["letters"]


def test_a_filter_holds_for_every_retriever():
    other = InMemoryVectorStore.from_documents(shop(), WordEmbeddings())
    sources = [
        BM25Retriever.from_documents(shop(), k=1),
        other.as_retriever(search_kwargs={"k": 1}),
    ]
    retriever = EnsembleRetriever(retrievers=sources, id_key="id")
    assert ids(retriever.invoke("brass desk lamp")) == ["lamp"]
    assert ids(retriever.invoke("brass desk lamp", filter={"room": "hall"})) == ["bulb"]
    with pytest.raises(HybridRagError, match="fliter"):
        retriever.invoke("lamp", fliter={})


@pytest.mark.parametrize(
    "bad", [{"weights": [1, 2]}, {"weights": [0]}, {"retrievers": []}, {"filter": {}}]
)
def test_bad_arguments(bad):
    with pytest.raises(ValueError, match=r"weight|filter"):
        EnsembleRetriever(**{"retrievers": [Fixed(letters="a")], **bad})
