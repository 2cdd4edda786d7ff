def test_eval_takes_file_names(run, tmp_path):
    for name, text in {"a/x.md": "oak", "b/x.md": "elm", "b/y.md": "fir"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    run("index", "a", "b", "--embedder", "none")
    (tmp_path / "q.csv").write_text("query,relevant\noak,a/x.md\nelm,y.md\n")
    report = run("eval", "q.csv", "--json", "--runs", "runs").json()
    assert report["pipelines"]["bm25"]["metrics"]["ndcg"] == 0.5
    assert (tmp_path / "runs/bm25.run").exists()
    assert "1 of 2 queries" in run("eval", "q.csv", "--misses", 3).out
    (tmp_path / "q.csv").write_text("query,relevant\noak,x.md\n")
    assert "add its folder" in run("eval", "q.csv", code=1).err


def test_tune_saves_only_when_asked(run, indexed, tmp_path):
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    decoys = [{"id": f"decoy-{w}", "title": w, "text": "other text"} for w in words]
    indexed(*decoys, *({"id": w, "title": "plain", "text": f"{w} text"} for w in words))
    (tmp_path / "q.csv").write_text("query,relevant\n" + "".join(f"{w},{w}\n" for w in words))
    before = run("info", "--json").json()
    assert "--save" in run("tune", "q.csv").err
    assert run("info", "--json").json() == before
    assert run("tune", "q.csv", "--save", "--json").json()["saved"]
    assert run("search", words[0], "--json").json()[0]["id"] == words[0]


def test_judgments_in_another_encoding(run, indexed, tmp_path):
    indexed({"id": "a", "text": "报销"}, {"id": "b", "text": "年假"})
    (tmp_path / "q.csv").write_text("问题,相关文档\n报销,a\n年假,b\n", "gb18030")
    for command in "eval", "tune":
        assert "--encoding" in run(command, "q.csv", code=1).err
        assert run(command, "q.csv", "--encoding", "gb18030", "--json").json()["queries"] == 2
