import io

import pytest

from hybrid_rag import Document, HybridIndex, HybridRagError, evaluate, tune
from hybrid_rag.evaluation import compare
from tests.fakes import WordEmbedder, ids

JUDGED = {"lamp": "b", "kettle": "c"}  # BM25 ranks them second and first


@pytest.fixture(scope="module")
def index():
    with HybridIndex(embedder=WordEmbedder()) as index:
        texts = {"a": "lamp", "b": "a red lamp on a desk", "c": "kettle"}
        index.add(Document(text, id=id) for id, text in texts.items())
        yield index


def test_an_indexs_modes_side_by_side(index):
    comparison = compare(index, "lamp", relevant=["b"])
    assert comparison.hits == {m: index.search("lamp", mode=m) for m in ("bm25", "dense", "hybrid")}
    assert comparison.to_pandas()["bm25"].fillna(0).to_dict() == {"a": 1, "b": 2, "c": 0}
    assert str(comparison).count("✓") == 3
    assert ids(compare(index, "lamp", filter={"$id": "b"}).hits["dense"]) == ["b"]
    with pytest.raises(HybridRagError, match="name: pipeline"):
        compare([index], "lamp")


def test_a_report_as_a_frame_and_a_plot(index):
    report = evaluate({r"$\oops$": index.bm25}, JUDGED)
    assert list(report.to_pandas()["mrr"]) == [0.75]
    assert list(report.to_pandas(per_query=True)["mrr"]) == [0.5, 1]
    figure = report.plot()
    assert [axes.patches[0].get_width() for axes in figure.axes[:3]] == [0.5, 0.75, 1]
    figure.savefig(io.BytesIO())  # the name is not read as TeX


def test_the_tuning_grid(index):
    tuning = tune(index, JUDGED, metric="mrr")
    grid = tuning.to_pandas()
    assert tuning.grid["fusion"]["linear bm25=1 dense=0"] == 0.75
    assert list(grid[grid.chosen].setting) == list(tuning.grid)
    panels = {axes.get_title("left"): axes for axes in tuning.plot().axes}
    assert list(panels["k1"].collections[0].get_offsets()[:, 0]) == [*tuning.grid["k1"].values()]
