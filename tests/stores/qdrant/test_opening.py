"""Adopting collections that the real langchain-qdrant and LlamaIndex's store wrote."""

from uuid import UUID

import pytest
from langchain_core.documents import Document as Page
from langchain_core.embeddings import Embeddings
from langchain_qdrant import QdrantVectorStore as LangChainStore
from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import VectorStoreQuery
from llama_index.vector_stores.qdrant import QdrantVectorStore as LlamaIndexStore
from pytest import approx
from qdrant_client import QdrantClient, models

from hybrid_rag import HybridIndex, Query
from hybrid_rag.errors import SettingsError, StorageError
from tests.fakes import WordEmbedder, ids
from tests.stores.qdrant.backends import QDRANTS, qdrant
from tests.stores.qdrant.stand_in import Refusal

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")
TEXTS = ["the cat sat on the mat", "the disk is full: ERR_5021", "低显存的注意力加速", "dogs bark"]
IDS = [str(UUID(int=i + 1)) for i in range(4)]


class Words(Embeddings):
    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        return WordEmbedder().vector(text).tolist()


class LangChain:
    source = None

    def __init__(self, client, name, distance="Cosine"):
        if not client.collection_exists(name):
            client.create_collection(name, models.VectorParams(size=64, distance=distance))
        self.store = LangChainStore(client, name, Words(), distance=models.Distance(distance))

    def add(self, *places):
        pages = [Page(TEXTS[i], metadata={"year": 2020 + i}) for i in places]
        self.store.add_documents(pages, ids=[IDS[i] for i in places])

    def search(self, text):
        return self.store.similarity_search(text, 3)


class LlamaIndex:
    source = "file"

    def __init__(self, client, name, **options):
        self.store = LlamaIndexStore(name, client, **options)

    def add(self, *places):
        self.store.add([self.node(i) for i in places])

    def node(self, i):
        return TextNode(
            id_=IDS[i],
            text=TEXTS[i],
            metadata={"year": 2020 + i},
            embedding=Words().embed_query(TEXTS[i]),
            relationships={NodeRelationship.SOURCE: RelatedNodeInfo(node_id=self.source)},
        )

    def search(self, text):
        query = VectorStoreQuery(Words().embed_query(text), similarity_top_k=3)
        return [(node.id_, node.text, node.metadata) for node in self.store.query(query).nodes]


@pytest.mark.parametrize("backend", [each for each in QDRANTS if each != "grpc"])
@pytest.mark.parametrize("framework", [LangChain, LlamaIndex])
def test_an_adopted_collection_serves_both(backend, framework):
    with qdrant(backend) as (client, name):
        theirs, embedder = framework(client, name), WordEmbedder()
        theirs.add(0, 1, 2)
        before = theirs.search("the cat")
        index = HybridIndex.from_qdrant(client, name, adopt=True, embedder=embedder)
        assert theirs.search("the cat") == framework(client, name).search("the cat") == before

        assert ids(index.search("err-5021", mode="bm25")) == [IDS[1]]
        [hit] = index.search(TEXTS[2], filter={"year": {"$gte": 2022}})
        assert (hit.id, hit.text, hit.source) == (IDS[2], TEXTS[2], theirs.source)
        assert hit.metadata == {"year": 2022}
        assert hit.trace["dense"]["score"] == approx(1) and hit.trace["bm25"]["rank"] == 1
        assert ids(index.get([IDS[0], "no such id"])) == [IDS[0]]

        theirs.add(3)  # the dense leg and filters see it at once, and BM25 after a refresh
        assert ids(index.search("dogs bark", filter={"year": 2023})) == [IDS[3]]
        assert ids(index.search(Query.parse("cat +bark"))) == [IDS[3]]
        assert set(ids(index.search(Query.parse("cat -bark -disk")))) == {IDS[0], IDS[2]}
        assert index.search("bark", mode="bm25") == [] and index.refresh() >= 1
        again = HybridIndex.from_qdrant(client, name, embedder=embedder, read_only=True)
        assert ids(again.search("bark", mode="bm25")) == [IDS[3]]

        for write in (lambda: index.add(["x"]), index.clear):
            with pytest.raises(StorageError, match="Change them through it"):
                write()
        own = HybridIndex(embedder=embedder)
        assert index.copy_to(own) == 4
        assert ids(own.search("the cat sat", 1, mode="dense")) == [IDS[0]]
        assert embedder.documents == []


def test_their_calls_that_read_vectors_or_delete_still_work():
    client = QdrantClient(":memory:")

    def by_length(texts):
        return [[len(text)] for text in texts], [[1.0] for _ in texts]

    hybrid = {"enable_hybrid": True, "sparse_doc_fn": by_length, "sparse_query_fn": by_length}
    chain, llama = LangChain(client, "a"), LlamaIndex(client, "b")
    named = LlamaIndex(client, "c", **hybrid)
    query = VectorStoreQuery(Words().embed_query("cat"), 2, query_str="dogs bark", mode="hybrid")

    def answers():
        return (
            chain.store.max_marginal_relevance_search("the cat", 2),
            [(node.id_, node.embedding) for node in llama.store.get_nodes(IDS)],
            named.store.query(query).ids,
        )

    for theirs in (chain, llama, named):
        theirs.add(0, 1, 2, 3)
    before = answers()
    ours = [HybridIndex.from_qdrant(client, n, adopt=True, embedder=WordEmbedder()) for n in "abc"]
    assert answers() == before
    assert [ids(index.search("ERR_5021", 1)) for index in ours] == [[IDS[1]]] * 3
    chain.store.delete(IDS[:1])
    llama.store.delete("file")
    assert list(map(len, ours)) == [3, 0, 4]


def test_an_interrupted_adoption_goes_on(server):
    LangChain(QdrantClient(server.url, check_compatibility=False), "c").add(0, 1)

    def full(route):
        if route == "post_points_batch":
            raise Refusal(507, "No space left on device")

    server.before = full
    with pytest.raises(StorageError, match="No space"):
        server.connect(adopt=True, embedder=WordEmbedder(), retries=0)
    server.before = lambda route: None
    index = server.connect(adopt=True, embedder=WordEmbedder())
    assert ids(index.search("cat", mode="bm25")) == [IDS[0]]


@pytest.mark.parametrize(
    ("distance", "options", "message"),
    [
        ("Cosine", {}, "pass that model as embedder="),
        ("Cosine", {"embedder": WordEmbedder(32)}, "64 dimensions"),
        ("Cosine", {"embedder": None, "vector_name": "other"}, "vector_name="),
        ("Dot", {"embedder": None}, "does not rank as the cosine does"),
    ],
)
def test_a_refused_adoption_changes_nothing(distance, options, message):
    client = QdrantClient(":memory:")
    LangChain(client, "c", distance).add(0)
    before = client.get_collection("c").model_dump()
    with pytest.raises(SettingsError, match=message):
        HybridIndex.from_qdrant(client, "c", adopt=True, **options)
    assert client.get_collection("c").model_dump() == before
