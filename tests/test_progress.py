import sys

from hybrid_rag import progress


def shown(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    batches = [
        [*progress.in_batches(outer, 1, "Inner")]
        for outer in progress.in_batches("abcde", 2, "Outer")
    ]
    assert batches == [["a", "b"], ["c", "d"], ["e"]]
    return capsys.readouterr().err


def test_a_log_gets_no_bar(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert shown(capsys, monkeypatch) == ""


def test_a_terminal_gets_one_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    text = shown(capsys, monkeypatch)
    assert "Outer" in text and "5/5" in text and "Inner" not in text


def test_slow_work_gets_its_bar_before_the_first_batch(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for _ in progress.in_batches("abc", 2, "Indexing", slow=True):
        assert "0/3" in capsys.readouterr().err
        break


def test_a_notebook_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    assert "5/5" in shown(capsys, monkeypatch)
