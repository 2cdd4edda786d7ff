"""The prefixes that a model was trained to see before queries and documents."""

import re
from collections.abc import Mapping
from typing import Any

_SEARCH = "Represent this sentence for searching relevant passages: "

# Families whose model cards ask for prompts that their configs leave out.
_FAMILIES = {
    r"\be5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en": (_SEARCH, ""),
    r"\bbge-(small|base|large)-zh(?!-noinstruct)": ("为这个句子生成表示以用于检索相关文章：", ""),
    r"\bnomic-embed-text|\bmodernbert-embed": ("search_query: ", "search_document: "),
}


def prompts_for(name: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """The query and document prompts, given a model's config_sentence_transformers.json."""
    prompts = config.get("prompts") or {}
    default = prompts.get(config.get("default_prompt_name"), "")
    query = prompts.get("query") or default
    document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
    if query or document:
        return query, document
    known = (pair for family, pair in _FAMILIES.items() if re.search(family, name.lower()))
    return next(known, ("", ""))
