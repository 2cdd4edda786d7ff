import asyncio
import copy
import pickle
import threading
from uuid import uuid4

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from llama_index.core import Document, StorageContext, VectorStoreIndex, load_index_from_storage
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.vector_stores import VectorStoreQuery
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import QdrantClient

from hybrid_rag import HybridRagError
from llama_index_hybrid_rag import HybridRetriever, HybridVectorStore
from tests.llama_index_adapter.parts import WordEmbedding, ids, node, shop, where
from tests.places import everywhere

MODES = ["default", "sparse", "text_search", "hybrid", "mmr"]


def indexed(nodes=None, **settings):
    context = StorageContext.from_defaults(vector_store=HybridVectorStore(**settings))
    return VectorStoreIndex(nodes or shop(), storage_context=context, embed_model=WordEmbedding())


def search(index, query, mode="default", k=9, **options):
    retriever = index.as_retriever(vector_store_query_mode=mode, similarity_top_k=k, **options)
    return retriever.retrieve(query)


@everywhere
def test_the_default_mode_scores_as_llama_index_s_own_store(place):
    ours = search(indexed(**place), "desk lamp")
    theirs = search(VectorStoreIndex(shop(), embed_model=WordEmbedding()), "desk lamp")
    assert [each.node for each in ours] == [each.node for each in theirs]
    assert [each.score for each in ours] == pytest.approx([e.score for e in theirs], abs=1e-5)


@pytest.mark.parametrize("mode", MODES)
@everywhere
async def test_every_mode_keeps_to_every_restriction(place, mode):
    index = indexed(**place)
    assert ids(search(index, "brass desk lamp", mode, 1)) == ["lamp"]
    assert ids(search(index, "brass desk lamp", mode, 1, filters=where("room", "hall"))) == ["bulb"]
    assert ids(search(index, "oak desk lamp", mode, doc_ids=["tables"])) == ["oak"]
    assert search(index, "lamp", mode, filters=where("room", "attic")) == []
    vector = WordEmbedding().get_query_embedding("lamp")
    query = VectorStoreQuery(vector, 9, node_ids=["bulb"], query_str="lamp", mode=mode)
    assert (await index.vector_store.aquery(query)).ids == ["bulb"]


@everywhere
def test_alpha_is_the_dense_weight(place):
    index = indexed(**place)
    assert ids(search(index, "lamp", "hybrid", alpha=0)) == ids(search(index, "lamp", "sparse"))
    assert ids(search(index, "lamp", "hybrid", alpha=1)) == ids(search(index, "lamp"))
    scores = {
        a: {r.node_id: r.score for r in search(index, "lamp", "hybrid", alpha=a)}
        for a in (0, 0.3, 1)
    }
    for id, score in scores[0.3].items():
        assert score == pytest.approx(0.3 * scores[1][id] + 0.7 * scores[0].get(id, 0))
    assert len(search(index, "lamp", "hybrid", hybrid_top_k=3)) == 3
    assert len(search(index, "lamp", "sparse", sparse_top_k=1)) == 1


@everywhere
def test_mmr_trades_a_twin_for_variety(place):
    index = indexed(
        [node("a", "red desk lamp"), node("b", "red desk lamp"), node("c", "tall lamp")], **place
    )
    for threshold, expected in {1: ["a", "b"], 0.3: ["a", "c"], 0: ["a", "c"]}.items():
        options = {"mmr_threshold": threshold}
        assert ids(search(index, "desk lamp", "mmr", 2, vector_store_kwargs=options)) == expected


@pytest.mark.parametrize(
    "options", [{"mode": "svm"}, {"vector_store_kwargs": {"qdrant_filters": 1}}, {"alpha": 2}]
)
def test_what_cannot_be_honoured_is_an_error(options):
    with pytest.raises(HybridRagError):
        search(indexed(), "lamp", **options)


@everywhere
async def test_getting_and_deleting(place):
    store = HybridVectorStore(**place)
    assert await store.async_add(WordEmbedding()(shop())) == ["lamp", "bulb", "oak", "tea"]
    assert ids(await store.aget_nodes(["oak", "gone", "lamp"])) == ["oak", "lamp"]
    assert ids(store.get_nodes(["oak", "lamp"], where("room", "hall"))) == ["oak"]
    assert (store.get_nodes([]), len(store.get_nodes(["oak"])[0].embedding)) == ([], 512)
    store.delete_nodes([])
    with pytest.raises(HybridRagError, match="filter"):
        store.delete_nodes(filter=where("room", "hall"))
    await store.adelete_nodes(["oak", "lamp"], where("room", "hall"))
    assert sorted(ids(store.get_nodes())) == ["bulb", "lamp", "tea"]
    await store.adelete("lights")
    assert ids(store.get_nodes()) == ["tea"]
    await store.aclear()
    assert store.query(VectorStoreQuery([1.0] * 512)).nodes == []
    store.add(WordEmbedding()(shop()))
    store.delete_nodes()
    assert store.get_nodes() == []


@everywhere
def test_an_ingestion_pipeline_upserts(place):
    store = HybridVectorStore(**place)
    steps = [TokenTextSplitter(chunk_size=60, chunk_overlap=0), WordEmbedding()]
    pipeline = IngestionPipeline(
        transformations=steps, vector_store=store, docstore=SimpleDocumentStore()
    )
    pipeline.run(documents=[Document(id_="a", text="oak " * 100), Document(id_="b", text="elm")])
    assert len(store.get_nodes()) == 3
    pipeline.run(documents=[Document(id_="a", text="pine"), Document(id_="b", text="elm")])
    assert sorted(each.text for each in store.get_nodes()) == ["elm", "pine"]


@pytest.mark.parametrize("own_folder", [False, True])
def test_a_storage_context_persists_it(tmp_path, own_folder):
    index, saved = indexed(path=tmp_path / "own" if own_folder else None), tmp_path / "saved"
    for _ in range(2):
        index.storage_context.persist(saved)
        store, before = HybridVectorStore.from_persist_dir(saved), index
        context = StorageContext.from_defaults(persist_dir=saved, vector_store=store)
        index = load_index_from_storage(context, embed_model=WordEmbedding())
        assert search(index, "lamp", "hybrid") == search(before, "lamp", "hybrid") != []
    with pytest.raises(HybridRagError, match="No HybridVectorStore"):
        HybridVectorStore.from_persist_dir(tmp_path / "nowhere")
    with pytest.raises(HybridRagError, match="local folder"):
        store.persist("x.json", MemoryFileSystem())


def test_a_qdrant_vector_store_is_copied_or_taken_over():
    model, arguments = (
        WordEmbedding(),
        {"collection_name": "shop", "client": QdrantClient(":memory:")},
    )
    nodes = [each.model_copy(update={"id_": str(uuid4())}) for each in shop()]
    context = StorageContext.from_defaults(vector_store=QdrantVectorStore(**arguments))
    copied = HybridRetriever(VectorStoreIndex(nodes, storage_context=context, embed_model=model))
    adopted = VectorStoreIndex.from_vector_store(HybridVectorStore(**arguments, adopt=True), model)
    assert copied.retrieve("ERR_5021")[0].ranks == {"bm25": 1, "dense": 1}
    assert [each.node for each in search(adopted, "ERR_5021", "sparse")] == nodes[1:2]
    assert len(model.texts) == 4


def test_a_store_with_an_embedder_embeds_for_itself(tmp_path):
    store = HybridVectorStore(path=tmp_path, embedder=WordEmbedding())
    store.add(shop())
    assert store.query(VectorStoreQuery(query_str="oak table")).ids == ["oak"]
    reopened = HybridVectorStore(path=tmp_path)  # LlamaIndex brings the vectors now
    index = VectorStoreIndex.from_vector_store(reopened, WordEmbedding())
    index.insert_nodes([node("elm", "elm stool")])
    assert ids(search(index, "elm stool", k=1)) == ["elm"]


async def test_the_loop_runs_while_the_store_embeds():
    loop = asyncio.get_running_loop()

    class NeedingTheLoop(WordEmbedding):
        def _get_query_embedding(self, query):
            if "oak" in query:
                loop.call_soon_threadsafe((answered := threading.Event()).set)
                assert answered.wait(10), "the loop was blocked"
            return super()._get_query_embedding(query)

    store = HybridVectorStore(embedder=NeedingTheLoop())
    await store.async_add(shop())
    assert (await store.aquery(VectorStoreQuery(query_str="oak table"))).ids == ["oak"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_copying_keeps_both_stores_full(duplicate):
    store = indexed().vector_store
    assert ids(duplicate(store).get_nodes()) == ids(store.get_nodes()) == ids(shop())
    assert "HybridVectorStore" in store.to_json()
