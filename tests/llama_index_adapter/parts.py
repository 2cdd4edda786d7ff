"""Nodes and stand-in models that the LlamaIndex tests share."""

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.schema import NodeRelationship, NodeWithScore, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters

from tests.fakes import WordEmbedder


class WordEmbedding(BaseEmbedding):
    size: int = 512
    seed: int = 0
    texts: list[str] = []  # noqa: RUF012 (pydantic copies it)

    def _get_query_embedding(self, query):
        return WordEmbedder(self.size, self.seed).vector(query).tolist()

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)

    def _get_text_embedding(self, text):
        self.texts.append(text)
        return self._get_query_embedding(text)


class Fixed(BaseRetriever):
    """Always returns these ids with these scores."""

    def __init__(self, **scores):
        super().__init__()
        self.scores, self.queries = scores, []

    def _retrieve(self, query_bundle):
        self.queries.append(query_bundle.query_str)
        return [NodeWithScore(node=node(id, id), score=s) for id, s in self.scores.items()]


def node(id, text, source=None, **metadata):
    links = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=source)} if source else {}
    return TextNode(id_=id, text=text, metadata=metadata, relationships=links)


def shop():
    return [
        node("lamp", "brass desk lamp", "lights", room="study"),
        node("bulb", "spare bulb for a floor lamp ERR_5021", "lights", room="hall"),
        node("oak", "oak dining table", "tables", room="hall"),
        node("tea", "绿茶的冲泡方法", "drinks", room="kitchen"),
    ]


def where(key, value, operator="=="):
    return MetadataFilters(filters=[MetadataFilter(key=key, value=value, operator=operator)])


def ids(results):
    return [result.node_id for result in results]
