"""Our runtime beside sentence-transformers on the same models: speed, and agreement with fp32."""

from functools import partial

import numpy as np
import sentence_transformers as peer

import expert_models
from harness import DataSet, machine, parser, print_table, race
from hybrid_rag import CrossEncoder, Embedder
from hybrid_rag.models.cross_encoder import DEFAULT_RERANKER
from hybrid_rag.models.embedder import DEFAULT_EMBEDDER
from hybrid_rag.models.onnx.compiler import int8_saturates
from hybrid_rag.models.onnx.graph import Graph, Precision
from hybrid_rag.models.onnx.sessions import Sessions
from hybrid_rag.threads import map_on_cores
from vector_cache import CachedEmbedder

EMBEDDERS = [DEFAULT_EMBEDDER, "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"]
RERANKERS = [DEFAULT_RERANKER, "cross-encoder/ms-marco-MiniLM-L6-v2"]
FP32 = {"device": "cpu", "model_kwargs": {"dtype": "float32"}}
# As it comes, unless the CPU would have to emulate a model's bf16.
AS_IT_COMES = {"device": "cpu"} if expert_models.HAS_BF16 else FP32


def short(name):
    return name.rpartition("/")[2]


def timed(ours, theirs, kind, name, inputs, *, singly=False):
    """`ours` and `theirs` take a list. The expert competes on the default models only."""
    calls = {"hybrid_rag": ours, "As it comes": theirs}
    if contested := name in (DEFAULT_EMBEDDER, DEFAULT_RERANKER):
        setting, size = expert_models.fastest(kind, name, inputs[:8], [1] if singly else [1, 4])
        model = expert_models.load(kind, name, setting)
        calls["Expert"] = partial(expert_models.run, model, batch_size=size)
    batches = [[one] for one in inputs] if singly else [inputs]
    seconds = race(3, **{who: partial(each, call, batches) for who, call in calls.items()})
    row = {f"{who}, ms": 1000 * took / len(batches) for who, took in seconds.items()}
    row |= {f"{who} / ours": seconds[who] / seconds["hybrid_rag"] for who in list(calls)[1:]}
    return row | ({"Expert's setting": f"{setting}, batches of {size}"} if contested else {})


def each(call, batches):
    return [call(batch) for batch in batches]


def speed(sets):
    data = sets[0]
    texts, queries, rows = [d.content for d in data.documents[:32]], data.queries[:50], {}
    for name in EMBEDDERS:
        ours, theirs = Embedder(name), peer.SentenceTransformer(name, **AS_IT_COMES)
        as_documents = partial(theirs.encode, prompt=ours.document_prompt)
        as_queries = partial(theirs.encode, prompt=ours.query_prompt)
        rows[f"{len(texts)} documents, {short(name)}"] = timed(
            ours.embed_documents, as_documents, "SentenceTransformer", name, texts
        )
        rows[f"One query, {short(name)}"] = timed(
            ours.embed_queries, as_queries, "SentenceTransformer", name, queries, singly=True
        )
    pairs = [(queries[0], text) for text in texts[:30]]
    for name in RERANKERS:
        ours, theirs = CrossEncoder(name), peer.CrossEncoder(name, **AS_IT_COMES)
        rows[f"Rerank 30, {short(name)}"] = timed(
            ours.score, theirs.predict, "CrossEncoder", name, pairs
        )
    rows["A query with rerank=True"] = reranked_query(data)
    print_table(rows, digits=1)


def reranked_query(data):
    """Beside a stack that gets the same first stage for nothing, and reranks its best 30."""
    index, queries = data.index(CachedEmbedder()), data.queries[:6]
    pairs = [[(q, hit.document.content) for hit in index.search(q, 30)] for q in queries]
    theirs = peer.CrossEncoder(DEFAULT_RERANKER, **AS_IT_COMES).predict
    ours = partial(each, partial(index.search, rerank=True), queries)
    ours, theirs = race(1, ours=ours, theirs=partial(each, theirs, pairs)).values()
    return {
        "hybrid_rag, ms": 1000 * ours / len(queries),
        "As it comes, ms": 1000 * theirs / len(queries),
        "As it comes / ours": theirs / ours,
    }


def linear_operations(model, inputs):
    """Multiplications and additions in the linear layers, less those that CLS pooling spares."""
    runtime = model._runtime
    config, tokens = runtime._model.config, sum(len(runtime._tokenizer(x).ids) for x in inputs)
    width, inner = config["hidden_size"], config["intermediate_size"]
    rest = width**2 + width * inner * (3 if config["model_type"] == "modernbert" else 2)
    layers, spared = config["num_hidden_layers"], runtime._model.head != "mean"
    return 2 * tokens * (layers * 3 * width**2 + (layers - spared) * rest)


def peak(sets):
    """Beside one large int8 product on every core, in the fastest form that is right here."""
    size, graph = 1024, Graph(Precision("int7" if int8_saturates() else "int8"))
    square = np.random.default_rng(0).standard_normal((size, size), np.float32)
    output = graph.linear(graph.input("x", np.float32, 3), square, None, "attention")
    run, feeds = Sessions(graph.serialize([output])).run, [{"x": square[None]}] * 64
    texts, queries = [d.content for d in sets[0].documents[:32]], sets[0].queries[:64]
    pairs, embedder, reranker = [(queries[0], t) for t in texts], Embedder(), CrossEncoder()
    jobs = {
        "The peak": (partial(map_on_cores, run), feeds, None),
        "Documents": (embedder.embed_documents, texts, embedder),
        "A batch of queries": (embedder.embed_queries, queries, embedder),
        "One query": (partial(each, embedder.embed_query), queries, embedder),
        "Reranking": (reranker.score, pairs, reranker),
    }
    seconds = race(3, **{name: partial(call, inputs) for name, (call, inputs, _) in jobs.items()})
    rates = {
        name: (linear_operations(model, inputs) if model else 128 * size**3) / seconds[name] / 1e9
        for name, (_, inputs, model) in jobs.items()
    }
    top = rates["The peak"]
    print_table({n: {"GOPS": r, "Share": f"{r / top:.0%}"} for n, r in rates.items()}, digits=0)


def cosines(sets):
    rows = {}
    for name in EMBEDDERS:
        ours, theirs = Embedder(name), peer.SentenceTransformer(name, **FP32)
        for data in sets:
            texts, queries = [d.content for d in data.documents[:40]], data.queries[:40]
            prompted = [ours.document_prompt + t for t in texts] + [
                ours.query_prompt + q for q in queries
            ]
            found = np.vstack([ours.embed_documents(texts), ours.embed_queries(queries)])
            expected = theirs.encode(prompted, batch_size=2)
            rows.setdefault(short(name), {})[data.name] = float(
                (found * expected).sum(axis=1).mean()
            )
    print("Mean cosine to fp32, on 40 documents and 40 queries\n")
    print_table(rows, digits=4)


def reranked(score, index, query):
    hits = index.search(query)
    scores = score([(query, hit.document.content) for hit in hits]) if hits else []
    return [hits[i].id for i in np.argsort(scores, kind="stable")[::-1]]


def rerankers(sets):
    rows = {}
    for name in RERANKERS:
        fp32 = partial(peer.CrossEncoder(name, **FP32).predict, batch_size=2)
        for data in sets:
            index = data.index(None)
            rows[f"{short(name)}, {data.name}"] = data.ndcg(
                fp32=partial(reranked, fp32, index),
                hybrid_rag=partial(reranked, CrossEncoder(name).score, index),
            )
    print("nDCG@10 of the cross-encoder's own order of BM25's best 10\n")
    print_table(rows, digits=4)


if __name__ == "__main__":
    command = parser(__doc__, queries=100)
    tables = {table.__name__: table for table in (speed, peak, cosines, rerankers)}
    command.add_argument("--table", choices=tables, default="speed")
    options = command.parse_args()
    sets = [DataSet.read(folder, options.queries) for folder in options.folders]
    print(f"{machine()}, {'without' if int8_saturates() else 'with'} VNNI\n")
    tables[options.table](sets)
