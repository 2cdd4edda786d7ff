from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from semantic_text_splitter import TextSplitter

from hybrid_rag import Document
from hybrid_rag.windows import estimate_tokens, windows

pieces = st.sampled_from(["word ", "句子。", "End. ", "\n\n", "x" * 90, "汉" * 50, "🙂", "\ud800"])


@given(st.lists(pieces, max_size=60).map("".join), st.sampled_from(["", "Title", "long " * 40]))
def test_windows_fit_and_leave_nothing_out(text, title):
    document = Document(text, title=title)
    found = windows(document, estimate_tokens, 40)
    assert all(estimate_tokens(window) < 40 for window in found.values())
    read = {i for start, end in found for i in range(start, end)}
    start = len(title) if title == "Title" else 0
    assert all(i in read or c.isspace() for i, c in enumerate(document.content) if i >= start)


@pytest.mark.parametrize("sentence", ["One more short sentence. ", "又是一个很短的句子。"])
def test_windows_end_with_sentences_and_repeat_the_title(sentence):
    found = windows(Document(sentence * 40, title="Title"), estimate_tokens, 40).values()
    assert len(found) > 1
    assert all(text.startswith("Title\n") and text.endswith(sentence.strip()) for text in found)


@pytest.mark.parametrize("piece", ["word ", "x", "汉"])
def test_the_splitter_never_gets_a_long_text_whole(piece, monkeypatch):
    """Its time is quadratic in a sentence's length."""
    make, sizes = TextSplitter.from_callback, []

    def watched(*arguments):
        split = make(*arguments).chunk_indices
        return SimpleNamespace(chunk_indices=lambda text: sizes.append(len(text)) or split(text))

    monkeypatch.setattr(
        "semantic_text_splitter.TextSplitter", SimpleNamespace(from_callback=watched)
    )
    text = piece * 5000
    assert max(windows(Document(text), estimate_tokens, 40))[1] == len(text.strip())
    assert max(sizes) <= 16 * 40
    assert sum(sizes) < 2 * len(text)
