from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybrid_rag import Document, HybridIndex, HybridRagError, chunk

CODE = "```python\n# no heading\nx = 1. \n\nprint('Done! Or not?')\n```"
SENTENCES = [
    "Dr. Smith met J. Doe at No. 5.",
    "It costs 3.14 dollars, e.g. in Fig. 2.",
    "This one is wrapped\nover two lines.",
    'She said "stop!"',
    "第一句话，在这里。",
    "“第二句呢？”",
    "《手册》说：“可以。”",
    "这一句被折成了\n两行！",
]


def texts(*arguments, **options):
    return [each.text for each in chunk(*arguments, **options)]


@given(st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=12), st.integers(40, 90))
def test_chunks_end_only_where_sentences_do(sentences, size):
    sentences = [each + " " * each.isascii() for each in sentences]
    ends = {len("".join(sentences[: i + 1]).rstrip()) for i in range(len(sentences))}
    assert {each.metadata["chunk"]["end"] for each in chunk("".join(sentences), size)} <= ends


PIECES = [*SENTENCES, CODE, "# A", "## B", "---", "- item", "    indented", "\n", "\n\n", "\r\n"]
PIECES += [
    "\r",
    " ",
    "\ud800",
    "\x00",
    "\ufeff",
    "👩‍👩‍👧",
    "x" * 50,
    "\u2004",
    "\x1c",
    "\x85",
    "，",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.integers(1, 120),
    st.floats(0, 0.9),
    st.booleans(),
)
def test_offsets_are_exact_and_no_text_is_lost(text, size, shared, markdown):
    chunks = chunk(text, size, overlap=int(size * shared), markdown=markdown)
    covered = set()
    for each in chunks:
        place = each.metadata["chunk"]
        assert each.text == text[place["start"] : place["end"]]
        assert len(each.text.strip()) <= size
        covered.update(range(place["start"], place["end"]))
    assert all(c.isspace() for i, c in enumerate(text) if i not in covered)
    for a, b in pairwise(each.metadata["chunk"] for each in chunks):
        assert a["start"] <= b["start"] and a["end"] - b["start"] <= size * shared


@given(
    st.lists(st.sampled_from([*SENTENCES, CODE, "## Heading"]), max_size=10),
    st.integers(len(CODE), 150),
    st.sampled_from(["\n", "\n\n"]),
)
def test_a_code_block_that_fits_is_never_cut(blocks, size, gap):
    assert sum(text.count(CODE) for text in texts(gap.join(blocks), size)) == blocks.count(CODE)


def test_a_long_code_block_is_cut_between_lines():
    lines = [f"call(a{i}, b). Then(c)" for i in range(20)]
    found = texts("# Code\n\n```\n" + "\n".join(lines) + "\n```", 70)
    assert [line for text in found for line in text.split("\n") if "(" in line] == lines


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_section_knows_its_headings(newline):
    text = f"---\ntitle: x\n---\n# Guide\n\n## Install\n\n{CODE}\n\nUse\n---\nRun it.\n# 附录\n完。"
    chunks = chunk(text.replace("\n", newline))
    assert [(c.text.splitlines()[0], c.metadata["chunk"]["headings"]) for c in chunks] == [
        ("---", []),
        ("# Guide", ["Guide", "Install"]),
        ("Use", ["Guide", "Use"]),
        ("# 附录", ["附录"]),
    ]


def test_a_heading_stays_with_its_text_and_finds_all_of_it():
    chunks = chunk("\ufeff## Refunds\n\n" + "Keep the receipt. " * 4, 40)
    assert chunks[0].text.endswith("Refunds\n\nKeep the receipt.")
    with HybridIndex(embedder=None) as index:
        index.add(chunks)
        assert len(index.search("refund")) == len(chunks) == 3


def test_without_markdown_a_comment_is_no_heading():
    assert texts("x = 1\n# comment\ny = 2", markdown=False) == ["x = 1\n# comment\ny = 2"]


def test_a_sentence_that_is_too_long_is_cut_at_its_clauses():
    assert texts("今天天气很好，我们一起去公园散步，然后回家吃饭。", 12) == [
        "今天天气很好，",
        "我们一起去公园散步，",
        "然后回家吃饭。",
    ]
    assert texts("all in lower case, it is . so is this one .", 30)[1] == "so is this one ."


@pytest.mark.parametrize(("unit", "gap"), [("word", " "), ("猫", "")])
def test_a_long_text_without_punctuation_keeps_every_word(unit, gap):
    text = gap.join([unit] * 12_000)
    assert gap.join(texts(text, 97)) == text


def test_overlap_repeats_whole_sentences():
    assert texts("One is here. Two is here. Six is here.", 26, overlap=13) == [
        "One is here. Two is here.",
        "Two is here. Six is here.",
    ]


def test_count_measures_the_real_text():
    seen = []

    def words(text):
        seen.append(text)
        return len(text.split())

    assert texts("Dr. Who is\nin. He is out.", 4, count=words) == ["Dr. Who is\nin.", "He is out."]
    assert all(text.isascii() for text in seen)


def test_chunks_keep_their_documents_fields():
    document = Document("One. Two.", id="a", title="T", metadata={"start": 9}, payload=[1])
    first, second = chunk(document, 5)
    assert (first.id, second.id, second.source, second.title) == ("a#0", "a#1", "a", "T")
    assert (second.metadata["start"], second.payload) == (9, [1])
    pages = chunk([Document("One.", source="f.pdf"), Document("Two.", source="f.pdf")])
    assert len({page.id for page in pages}) == 2 and {page.source for page in pages} == {"f.pdf"}


def test_documents_that_cannot_be_cut_stay_whole():
    titled, indexed = chunk([Document("", title="T"), Document("One. Two.", index_text="x")], 5)
    assert (titled.title, indexed.text, indexed.index_text) == ("T", "One. Two.", "x")


@pytest.mark.parametrize(
    ("documents", "options", "cause"),
    [
        ("a", {"size": 0}, "size"),
        ("a", {"size": 5, "overlap": 5}, "overlap"),
        ("a", {"count": 3}, "count"),
        ([3], {}, "text must be a string"),
        (Document("a", metadata={"chunk": 1}), {}, "metadata key 'chunk'"),
    ],
)
def test_bad_arguments_are_named(documents, options, cause):
    with pytest.raises(HybridRagError, match=cause):
        chunk(documents, **options)
