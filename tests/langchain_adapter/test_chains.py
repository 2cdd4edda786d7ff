"""Real chains with LangChain's fake models. The parrot answers with its prompt."""

import json

import pytest
from langchain_classic.retrievers import SelfQueryRetriever
from langchain_core.documents import Document
from langchain_core.language_models import FakeListLLM, ParrotFakeChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import create_retriever_tool

from langchain_hybrid_rag import HybridRetriever, HybridTranslator, HybridVectorStore
from tests.fakes import ids
from tests.langchain_adapter.parts import WordEmbeddings, shop


def retriever(**options):
    return HybridRetriever.from_documents(shop(), embedding=WordEmbeddings(), **options)


async def test_an_lcel_chain_s_prompt_has_the_documents_and_nothing_else():
    chain = (
        {"context": retriever(k=1), "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template("{context} {question}")
        | ParrotFakeChatModel()
        | StrOutputParser()
    )
    assert chain.invoke("ERR_5021") == await chain.ainvoke("ERR_5021") == f"{shop()[1:2]} ERR_5021"
    assert chain.batch(["绿茶", "oak"]) == [f"{shop()[3:]} 绿茶", f"{shop()[2:3]} oak"]


async def test_a_retriever_tool_s_answer_reaches_the_model():
    hall = retriever(k=2, filter={"room": "hall"})
    tool = create_retriever_tool(hall, "shop", "Searches.", response_format="content_and_artifact")
    call = {"type": "tool_call", "id": "1", "name": "shop", "args": {"query": "desk lamp"}}
    message = await tool.ainvoke(call)
    model = ChatPromptTemplate([MessagesPlaceholder("history")]) | (lambda p: p.to_string())
    answer = (model | ParrotFakeChatModel()).invoke({"history": [message]})
    assert answer.content == "Tool: spare bulb for a floor lamp ERR_5021\n\noak dining table"
    assert ids(tool.invoke(call).artifact) == ["bulb", "oak"]


@pytest.fixture(scope="module")
def films():
    def film(id, **metadata):
        return Document(f"a film about {id}", id=id, metadata={"owner": "us", **metadata})

    documents = [
        film("cats", year=1999, tags=["pets", "fun"], day="1999-05-01", by="Studio North"),
        film("dogs", year=2010, tags=["pets"], day="2010-05-01", by="Studio South"),
        film("war", year=2020, tags=["history"], day="2020-05-01", sizes=[35, 70]),
        film("secret", owner="them", year=2010, tags=["pets"], day="2010-05-01"),
    ]
    return HybridVectorStore.from_documents(documents, WordEmbeddings())


@pytest.mark.parametrize("query", ["film", ""])
@pytest.mark.parametrize(
    ("filter", "expected"),
    {
        "NO_FILTER": "cats dogs war",
        'eq("year", 2010)': "dogs",
        'eq("owner", "them")': "",
        'ne("year", 2010)': "cats war",
        'and(gt("year", 1999), lte("year", 2010))': "dogs",
        'or(lt("year", 2010), gte("year", 2020))': "cats war",
        'not(eq("year", 1999), eq("year", 2010))': "war",
        'in("year", [1999, 2020])': "cats war",
        'nin("year", [1999, 2020])': "dogs",
        'contain("tags", "pets")': "cats dogs",
        'contain("sizes", 70)': "war",
        'like("by", "%studio%NORTH")': "cats",
        'gt("day", "2005-01-01")': "dogs war",
        'lt("day", "2005-01-01T00:00:00")': "cats",
    }.items(),
)
def test_self_query_narrows_the_app_s_filter(films, query, filter, expected):
    llm = FakeListLLM(responses=[json.dumps({"query": query, "filter": filter})])
    fields = ["year", "owner", "tags", "sizes", "by", "day"]
    self_query = SelfQueryRetriever.from_llm(
        llm,
        films,
        "Films",
        [{"name": name, "description": name, "type": "any"} for name in fields],
        structured_query_translator=HybridTranslator(),
        search_kwargs={"filter": {"owner": "us"}},
    )
    assert sorted(ids(self_query.invoke("a question"))) == expected.split()
