"""One index, written through one interface and read through the others."""

import subprocess
import sys
from functools import partial

import pytest
from langchain_core.documents import Document as LangChainDocument
from qdrant_client import QdrantClient

import langchain_hybrid_rag as langchain
import llama_index_hybrid_rag as llama_index
from hybrid_rag import Document, HybridIndex
from tests.fakes import WordEmbedder
from tests.llama_index_adapter.parts import node, where

ROWS = [
    ("faq/1", "refunds take five days", {"team": "billing"}),
    ("条款-7", "退款会在五个工作日内到账", {"team": "billing"}),
    ("007", "ERR_5021 means that refunds are paused", {"team": "ops"}),
]


@pytest.fixture(params=["embedded", "qdrant"])
def settings(request, tmp_path):
    if request.param == "embedded":
        return {"path": tmp_path, "embedder": WordEmbedder()}
    return {
        "client": QdrantClient(":memory:"),
        "collection_name": "faq",
        "embedder": WordEmbedder(),
    }


def core(client=None, collection_name=None, **settings):
    return (partial(HybridIndex.from_qdrant, client, collection_name) if client else HybridIndex)(
        **settings
    )


def write_core(settings):
    core(**settings).add([Document(text, id=id, metadata=fields) for id, text, fields in ROWS])


def write_langchain(settings):
    documents = [LangChainDocument(text, id=id, metadata=fields) for id, text, fields in ROWS]
    langchain.HybridVectorStore.from_documents(documents, **settings)


def write_llama_index(settings):
    nodes = [node(id, text, **fields) for id, text, fields in ROWS]
    llama_index.HybridRetriever.from_nodes(nodes, **settings)


@pytest.mark.parametrize("write", [write_core, write_langchain, write_llama_index])
def test_every_interface_finds_the_same(settings, write):
    write(settings)
    billing = {"team": "billing"}
    in_langchain = langchain.HybridRetriever(**settings, filter=billing)
    in_llama_index = llama_index.HybridRetriever(**settings, filters=where("team", "billing"))
    for query, best in ("refunds", ROWS[0]), ("退款", ROWS[1]):
        hits = core(**settings).search(query, filter=billing)
        expected = [(hit.id, hit.text, hit.metadata, hit.score) for hit in hits]
        assert (expected[0][:3], len(expected)) == (best, 2)
        assert hits[0].trace["bm25"]["rank"] == hits[0].trace["dense"]["rank"] == 1
        documents, nodes = in_langchain.invoke(query), in_llama_index.retrieve(query)
        assert [(d.id, d.page_content, d.metadata, d.score) for d in documents] == expected
        assert [(n.node_id, n.text, n.metadata, n.score) for n in nodes] == expected
    assert len(settings["embedder"].documents) == len(ROWS)


def test_a_round_trip_through_langchain_loses_nothing(settings):
    original = node("node", "brass lamp", "lights", secret="zebra")
    original.excluded_embed_metadata_keys = ["secret"]
    titled = Document("oak table", id="titled", title="Furniture", source="tables", payload=[1])
    in_llama_index = llama_index.HybridRetriever.from_nodes([original], **settings)
    core(**settings).add([titled])
    store = langchain.HybridVectorStore(**settings)
    [found] = store.similarity_search("lamp", filter={"source": "tables"})
    assert found.metadata == {"title": "Furniture", "source": "tables"}
    store.add_documents(store.get_by_ids(["node", "titled"]))
    assert in_llama_index.retrieve("brass lamp")[0].node == original
    assert core(**settings).get(["titled"]) == [titled]


@pytest.mark.parametrize(
    ("own", "other", "framework", "package"),
    [
        ("langchain_hybrid_rag", "llama_index_hybrid_rag", "llama_index", "llama-index-core"),
        ("llama_index_hybrid_rag", "langchain_hybrid_rag", "langchain_core", "langchain-core"),
    ],
)
def test_each_adapter_needs_only_its_own_framework(own, other, framework, package):
    absent = [framework, "langchain_classic", "langchain_community"]
    code = f"""
import sys
class Absent:
    def find_spec(self, name, path, target=None):
        if name in {absent}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
import {own}
print("imported")
import {other}
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["imported"]
    assert f"pip install {package}" in done.stderr.splitlines()[-1]
