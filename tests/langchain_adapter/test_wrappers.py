"""LangChain's own retrievers, chains and selectors, wrapped around ours."""

import asyncio
import threading

import pytest
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_classic.retrievers import (
    EnsembleRetriever,
    MultiQueryRetriever,
    ParentDocumentRetriever,
)
from langchain_core.documents import Document
from langchain_core.example_selectors import (
    MaxMarginalRelevanceExampleSelector,
    SemanticSimilarityExampleSelector,
)
from langchain_core.language_models import FakeListLLM, ParrotFakeChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.stores import InMemoryStore
from langchain_text_splitters import CharacterTextSplitter

from langchain_hybrid_rag import BM25Retriever, HybridRetriever, HybridVectorStore
from tests.fakes import ids
from tests.langchain_adapter.parts import WordEmbeddings, shop


def retriever(**options):
    return HybridRetriever.from_documents(shop(), embedding=WordEmbeddings(), k=1, **options)


async def test_a_retrieval_chain_streams_the_filtered_context():
    prompt = ChatPromptTemplate.from_template("{context}")
    answering = create_stuff_documents_chain(ParrotFakeChatModel(), prompt)
    chain = create_retrieval_chain(retriever(filter={"room": "hall"}), answering)
    parts = [part.get("answer", "") async for part in chain.astream({"input": "brass desk lamp"})]
    assert "".join(parts) == "spare bulb for a floor lamp ERR_5021"


def test_multi_query_sees_one_document_under_two_scores_as_one():
    llm = FakeListLLM(responses=["desk lamp\nbrass\noak"])
    assert ids(MultiQueryRetriever.from_llm(retriever(), llm).invoke("any")) == ["lamp", "oak"]


def test_langchain_s_ensemble_takes_ours():
    both = EnsembleRetriever(retrievers=[retriever(), BM25Retriever.from_documents(shop())])
    assert ids(both.invoke("desk lamp")) == ["lamp", "bulb"]


@pytest.mark.parametrize("search_type", ["similarity", "mmr"])
async def test_a_chunk_leads_to_its_parent(search_type):
    parents = ParentDocumentRetriever(
        vectorstore=HybridVectorStore(WordEmbeddings()),
        docstore=InMemoryStore(),
        child_splitter=CharacterTextSplitter("\n", chunk_size=12, chunk_overlap=0),
        search_type=search_type,
        search_kwargs={"k": 1},
    )
    manuals = [Document("brass lamp\nERR_5021"), Document("oak table\nERR_5012")]
    await parents.aadd_documents(manuals)
    assert parents.invoke("ERR_5012") == await parents.ainvoke("ERR_5012") == manuals[1:]


@pytest.mark.parametrize(
    "kind", [SemanticSimilarityExampleSelector, MaxMarginalRelevanceExampleSelector]
)
async def test_an_example_selector_builds_the_store(kind):
    examples = [{"ask": "desk lamp", "say": "study"}, {"ask": "oak table", "say": "hall"}]
    selector = await kind.afrom_examples(examples, WordEmbeddings(), HybridVectorStore, k=1)
    selector.add_example(added := {"ask": "绿茶", "say": "kitchen"})
    assert selector.select_examples({"ask": "oak"}) == examples[1:]
    assert await selector.aselect_examples({"ask": "绿茶"}) == [added]


@pytest.mark.parametrize("kind", [HybridRetriever, HybridVectorStore])
async def test_the_loop_runs_while_documents_are_embedded(kind):
    loop = asyncio.get_running_loop()

    class NeedingTheLoop(WordEmbeddings):
        def embed_documents(self, texts):
            loop.call_soon_threadsafe((answered := threading.Event()).set)
            assert answered.wait(10), "the loop was blocked"
            return super().embed_documents(texts)

    built = await kind.afrom_documents(shop()[:2], embedding=NeedingTheLoop())
    await built.aadd_documents(shop()[2:])
    await built.aadd_texts(["elm stool"])
    assert len(built.index) == 5
