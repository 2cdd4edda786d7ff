"""Markdown and plain text: a file is one document, and its path is the id."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from hybrid_rag.documents import MAX_NESTING, Document
from hybrid_rag.loaders.problems import LoadWarning
from hybrid_rag.loaders.records import keywords_in, normal, with_keywords
from hybrid_rag.loaders.source import Entry, Source, plain_name

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"#[ \t]+(.+)|(.+)\n=+[ \t]*$", re.MULTILINE)


def read_text(source: Source) -> Iterator[Entry]:
    if text := source.text().strip():
        yield "", partial(_note, source, text, "", {})


def read_markdown(source: Source) -> Iterator[Entry]:
    """YAML front matter is metadata. The title is its `title`, or else an opening heading."""
    text, fields = source.text(), {}
    if block := _FRONT_MATTER.match(text):
        try:
            fields, text = _front_matter(block[1]), text[block.end() :]
        except ValueError as error:
            yield "front matter", LoadWarning(f"read as text, since {error}.")
    title = next((str(fields.pop(n) or "") for n in list(fields) if normal(n) == "title"), "")
    if heading := _HEADING.match(text := text.strip()):
        words = re.sub(r"\s#+$", "", (heading[1] or heading[2]).strip()).strip()
        if title in ("", words):
            title, text = words, text[heading.end() :].strip()
    if title or text or fields:
        yield "", partial(_note, source, text, title, fields)


def _front_matter(text: str) -> dict[str, Any]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the compiled one, where it was built
    try:
        _check_size(yaml.parse(text, loader))
        fields = yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise ValueError(f"it is not YAML ({getattr(error, 'problem', error)})") from None
    if not isinstance(fields, dict | None):
        raise ValueError("it has no named fields")
    return {str(name): value for name, value in (fields or {}).items()}


def _check_size(events: Iterable[object]) -> None:
    """A few aliases can stand for gigabytes, and deep nesting overflows the loader's C stack."""
    import yaml

    depth = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("it uses YAML aliases")
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")


def _note(source: Source, text: str, title: str, fields: dict[str, Any]) -> Document:
    return Document(
        text,
        id=str(source.path),
        title=title or plain_name(source.path).stem,
        metadata=fields,
        index_text=with_keywords(text, keywords_in(fields)),
    )
