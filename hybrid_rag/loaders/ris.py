"""RIS, as reference managers and literature databases export it."""

import re
from collections.abc import Iterator
from functools import partial

from hybrid_rag.documents import Document
from hybrid_rag.loaders.papers import paper, written_person
from hybrid_rag.loaders.problems import LoadError
from hybrid_rag.loaders.source import Entry, Source

_TAGS = "ID TI T1 CT BT ST AB N2 AU A1 ED A2 PY Y1 DA KW DO UR T2 JF JO JA".split()  # noqa: SIM905


def read(source: Source) -> Iterator[Entry]:
    """Records are cut apart here, since rispy drops one without a TY or an ER and says nothing."""
    text = source.export()
    # One space before the dash marks a tag only in a file that is written that way throughout.
    gap = r"\s{2,}" if "TY  -" in text else r"\s+"
    tagged = re.compile(rf"([A-Z][A-Z0-9]){gap}[-–—]\s*(.*)")
    records: dict[int, list[str]] = {}
    current: list[str] | None = None
    for number, padded in enumerate(text.split("\n"), start=1):
        line = padded.strip().lstrip("\ufeff")  # exports that were joined keep their marks
        if field := tagged.match(line):
            line = f"{field[1]}  - {field[2]}"
            if field[1] == "TY" or current is None:
                current = records[number] = []
        if current is not None and line:
            current.append(line)
        if line.startswith("ER  -"):
            current = None
    if not records:
        raise LoadError("not RIS: no line starts with 'TY  - '.")
    for number, lines in records.items():
        yield f"line {number}", partial(_paper, lines)


def _paper(lines: list[str]) -> Document:
    import rispy

    if not (lines[0].startswith("TY  -") and lines[-1].startswith("ER  -")):
        raise LoadError("a record must run from a 'TY  - ' line to an 'ER  - ' line.")
    [record] = rispy.loads(
        "\n".join(lines),
        mapping={tag: tag for tag in ("TY", *_TAGS)},
        list_tags=_TAGS,
        delimiter_tags_mapping={},
        skip_unknown_tags=True,
    )

    def first(*tags: str) -> list[str]:
        return next((record[tag] for tag in tags if any(record.get(tag, ()))), [""])

    return paper(
        id=first("ID")[0],
        title=" ".join(first("TI", "T1", "CT", "BT", "ST")),
        abstract=" ".join(first("AB", "N2")),
        authors=map(written_person, ";".join(first("AU", "A1", "ED", "A2")).split(";")),
        date=first("PY", "Y1", "DA")[0],
        tags=re.split("[;；]", ";".join(first("KW"))),
        doi=first("DO")[0],
        url=first("UR")[0],
        publication=" ".join(first("T2", "JF", "JO", "JA")),
        kind=record["TY"],
    )
