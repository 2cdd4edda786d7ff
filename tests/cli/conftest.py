import json
from types import SimpleNamespace

import pytest

from hybrid_rag.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in the test's folder, on the index `ix`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as exit:
            main([*map(str, arguments), "--index", "ix"])
        out, err = capsys.readouterr()
        assert exit.value.code == code, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture
def indexed(run, tmp_path):
    """Indexes records, for keywords alone."""

    def indexed(*records):
        (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, records)))
        return run("index", "r.jsonl", "--embedder", "none")

    return indexed
