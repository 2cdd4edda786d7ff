"""LlamaIndex's nodes as our documents, and back."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from llama_index.core import schema
from llama_index.core.schema import (
    BaseNode,
    IndexNode,
    MediaResource,
    MetadataMode,
    NodeRelationship,
    NodeWithScore,
    TextNode,
)
from pydantic import Field

from hybrid_rag import Document, Hit
from hybrid_rag.adapting.lists import Result, ranks
from hybrid_rag.errors import InputTypeError

PAYLOAD_KEY = "llama_index"
_OWN_COLUMNS = {"id_", "text", "metadata", "embedding"}  # a document holds these itself


class TracedNode(NodeWithScore):
    """A result with the story of its score, kept off the node so that no prompt shows it."""

    trace: dict[str, Any] = Field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, hit: Hit) -> "TracedNode":
        return cls(node=to_node(hit.document), score=hit.score, trace=hit.trace)

    @property
    def ranks(self) -> dict[str, int]:
        """The node's place, from 1, in each source that found it."""
        return ranks(self.trace)


def as_result(found: NodeWithScore) -> Result[BaseNode]:
    """With an empty trace, if another library found it."""
    return Result(found.node, found.score, found.trace if isinstance(found, TracedNode) else {})


def from_result(result: Result[BaseNode]) -> NodeWithScore:
    return TracedNode(node=result.item, score=result.score, trace=result.trace)


def to_document(node: BaseNode) -> Document:
    """Searched by the node's EMBED content. The payload has the fields that are not defaults."""
    if not isinstance(node, BaseNode):
        raise InputTypeError(f"Expected a LlamaIndex node, not a {type(node).__name__}.")
    text, embedded = node.get_content(MetadataMode.NONE), node.get_content(MetadataMode.EMBED)
    classes = [_name(each) for each in type(node).__mro__ if issubclass(each, BaseNode)]
    return Document(
        text,
        id=node.node_id,
        metadata=node.metadata,
        source=node.ref_doc_id,
        index_text=None if embedded == text else embedded,
        payload={PAYLOAD_KEY: {"classes": classes[:-1], "fields": _fields(node)}},
    )


def _fields(node: BaseNode) -> dict[str, Any]:
    if isinstance(node, IndexNode) and not isinstance(node.obj, BaseNode):
        node = node.model_copy(update={"obj": None})  # a retriever keeps it in its object_map
    skipped = {*_OWN_COLUMNS, "relationships"}
    fields = node.model_dump(mode="json", exclude=skipped, exclude_defaults=True)
    # Their metadata is left for Document to convert, which knows more types than pydantic does.
    fields |= node.model_dump(include={"relationships"}, exclude_defaults=True)
    for name, value in node:
        if isinstance(value, MediaResource) and value.data:
            fields[name]["data"] = value.data.decode()  # base64, which a dump leaves out
    fields.get("text_resource", {}).pop("text", None)
    del fields["class_name"]
    fields.pop("text", None)  # LlamaIndex's Document adds it to every dump
    return fields


def to_node(document: Document) -> BaseNode:
    """A fresh node. A document that was never one becomes a `TextNode`, its title in metadata."""
    fields: dict[str, Any] = {"id_": document.id}
    metadata = {
        key: deepcopy(value) if isinstance(value, list | dict) else value
        for key, value in document.metadata.items()
    }
    stored = document.payload.get(PAYLOAD_KEY) if isinstance(document.payload, dict) else None
    if stored is None:
        if document.source is not None:
            fields["relationships"] = {NodeRelationship.SOURCE: {"node_id": document.source}}
        title = {"title": document.title} if document.title else {}
        return TextNode(text=document.text, metadata=title | metadata, **fields)
    kind = next(filter(None, map(_class_named, stored["classes"])), TextNode)
    fields |= stored["fields"]
    if "text" in kind.model_fields:
        fields["text"] = document.text
    elif "text_resource" in fields:
        fields["text_resource"] = {**fields["text_resource"], "text": document.text}
    return kind.from_dict(fields, metadata=metadata)


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix(f"{schema.__name__}.")


def _class_named(name: str) -> type[BaseNode] | None:
    """Only among the node classes already loaded: an index never makes us import anything."""
    if name == "TextNode":
        return TextNode
    return {_name(kind): kind for kind in _descendants(BaseNode)}.get(name)


def _descendants(kind: Any) -> Iterator[type[BaseNode]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
