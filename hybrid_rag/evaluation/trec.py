"""Runs and qrels in TREC's formats, for other tools to score."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments
from hybrid_rag.files import replacing
from hybrid_rag.text import to_bytes

Run = Mapping[str, list[str]]  # by query id, best first


def write_trec(
    folder: str | PathLike[str], judgments: Judgments, runs: Mapping[str, Run], k: int
) -> list[Path]:
    files = {
        "qrels.txt": [
            f"{_token(query)} 0 {_token(id)} {grade}\n"
            for query, grades in judgments.qrels.items()
            for id, grade in grades.items()
        ]
    }
    for name, run in runs.items():
        files[_token(name, r"[^\w+.-]") + ".run"] = [
            f"{_token(query)} Q0 {_token(id)} {rank} {k + 1 - rank} {_token(name)}\n"
            for query, ids in run.items()
            for rank, id in enumerate(ids, start=1)
        ]
    paths = [Path(folder).expanduser() / name for name in files]
    try:
        for path, lines in zip(paths, files.values(), strict=True):
            with replacing(path) as file:
                file.write(to_bytes("".join(lines)))
    except OSError as error:
        raise InputError(f"Cannot write the runs to {folder}: {error.strerror}.") from None
    return paths


def _token(text: str, unsafe: str = r"[\s%\x00-\x1f]") -> str:
    return re.sub(unsafe, lambda match: quote(to_bytes(match[0]), safe=""), text)
