import datetime

import numpy as np
import pytest
from llama_index.core import schema
from llama_index.core.schema import MediaResource, MetadataMode, NodeRelationship, RelatedNodeInfo

from hybrid_rag import Document, HybridIndex
from llama_index_hybrid_rag import HybridRetriever
from llama_index_hybrid_rag.nodes import to_document, to_node


class Recipe(schema.TextNode):
    serves: int = 1


COMMON = {
    "metadata": {"b": 1, "a": {"deep": ["x"]}, "secret": "zebra", "doc_id": "mine"},
    "excluded_embed_metadata_keys": ["secret"],
    "excluded_llm_metadata_keys": ["b"],
    "metadata_separator": "; ",
    "text_template": "{content} ({metadata_str})",
    "relationships": {
        NodeRelationship.SOURCE: RelatedNodeInfo(node_id="d", node_type="4", metadata={"k": 1}),
        NodeRelationship.CHILD: [RelatedNodeInfo(node_id="c", hash="h")],
    },
}
PICTURE = MediaResource(data=b"\x89PNG\xff", mimetype="image/png")


@pytest.mark.parametrize(
    "node",
    [
        schema.TextNode(text="lamp", start_char_idx=0, end_char_idx=4, **COMMON),
        schema.Document(text="lamp", **COMMON),
        schema.Node(text_resource=MediaResource(text="lamp"), image_resource=PICTURE, **COMMON),
        schema.ImageNode(text="lamp", image_path="lamp.png", **COMMON),
        schema.ImageDocument(text="lamp", image_resource=PICTURE, **COMMON),
        schema.IndexNode(text="lamp", index_id="elsewhere", **COMMON),
        Recipe(text="lamp", serves=4, **COMMON),
    ],
    ids=lambda node: type(node).__name__,
)
def test_a_node_comes_back_whole_from_disk(node, tmp_path):
    before = node.model_copy(deep=True)
    HybridRetriever.from_nodes([node], path=tmp_path, embedder=None).index.close()
    retriever = HybridRetriever(path=tmp_path)
    [found] = retriever.retrieve("lamp")
    assert type(found.node) is type(node)
    assert dict(found.node) == dict(before) == dict(node)
    assert found.node.hash == node.hash
    assert retriever.retrieve("zebra") == []  # excluded from embedding, so not searched
    assert retriever.retrieve("deep")


def test_a_class_that_is_not_loaded_falls_back_to_its_base():
    document = to_document(Recipe(text="soup"))
    document.payload["llama_index"]["classes"][0] = "os.system"
    assert type(to_node(document)) is schema.TextNode


def test_dates_and_numpy_values_become_json():
    metadata = {"day": datetime.date(2024, 5, 1), "n": np.int64(3)}
    source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="d", metadata=metadata)}
    node = to_node(to_document(schema.TextNode(text="x", metadata=metadata, relationships=source)))
    assert node.metadata == node.source_node.metadata == {"day": "2024-05-01", "n": 3}


@pytest.mark.parametrize("payload", [None, [1], {"theirs": 1}])
def test_a_core_document_is_a_text_node_with_its_title(payload):
    index = HybridIndex(embedder=None)
    index.add(
        [Document("body", id="a", title="Lamps", source="f", metadata={"n": 1}, payload=payload)]
    )
    [found] = HybridRetriever(index).retrieve("lamp")
    assert (type(found.node), found.node_id, found.node.ref_doc_id) == (schema.TextNode, "a", "f")
    assert found.get_content(MetadataMode.LLM) == "title: Lamps\nn: 1\n\nbody"


def test_editing_a_node_leaves_its_document_alone():
    document = Document("x", metadata={"tags": ["a"]})
    to_node(document).metadata["tags"].append("b")
    assert document.metadata == {"tags": ["a"]}
