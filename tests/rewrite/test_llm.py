from threading import Barrier

import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage
from llama_index.core.llms import MockLLM
from pytest import approx

from hybrid_rag import Document, HybridRagError, Query, Ranking, Request, Rerank, Rewrite, Stage
from tests.fakes import Scorer, WordEmbedder, ids
from tests.toolkit import indexed, scores


class Table(Stage):
    def __init__(self, **by_query):
        self.by_query = by_query

    def run(self, batch):
        return [
            Ranking.of(r, [(Document(id, id=id), s) for id, s in self.by_query[r.query].items()])
            for r in batch
        ]


LEG = Table(q={"a": 5, "b": 4, "c": 1}, x={"b": 9, "d": 6, "a": 3}, y={"b": 2, "e": 1})


def test_the_rewrites_share_their_weight():
    hits = Rewrite(LEG, lambda query: ["x", "y"], count=2, weight=0.6).search("q")
    assert scores(hits) == approx({"b": 0.75 + 0.3 + 0.3, "a": 1, "d": 0.15, "c": 0, "e": 0})
    assert hits[2].trace["rewrite"]["ranks"] == {"x": 2, "y": None}


def test_each_query_of_a_batch_gets_its_own():
    stage = Rewrite(LEG, {"q": "x", "x": None, "y": "q"}.get)
    found = stage.search_batch(["q", "x", "y"])
    assert [list(hits[0].trace["rewrite"]["ranks"]) for hits in found] == [["x"], [], ["q"]]
    assert [scores(hits) for hits in found] == [scores(stage.search(q)) for q in "qxy"]


def down(prompt):
    raise TimeoutError("key sk-secret")


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (down, "TimeoutError"),
        (lambda query: {"text": "x"}, "ModelError"),
        (lambda query: " \n", None),
        (lambda query: query, None),
        (lambda query: "<think>x", None),
    ],
)
def test_a_failure_leaves_the_querys_own_order(model, error, caplog):
    hits = Rewrite(LEG, model).search("q")
    assert ids(hits) == ["a", "b", "c"]
    assert hits[0].trace["rewrite"].get("error") == error
    assert "secret" not in caplog.text
    assert error is None or error in caplog.text


@pytest.mark.parametrize(
    "model",
    [
        FakeListLLM(responses=["1. x\n2) 3.5 mm\n3. z"]),
        FakeListChatModel(responses=["Here they are:\n\n- x\n- x\n- 3.5 mm"]),
        lambda query: AIMessage([{"type": "text", "text": "<think>a\nb</think>1、x\nq\n3.5 mm"}]),
    ],
)
def test_lines_become_rewrites(model):
    assert Rewrite(LEG, model, count=2).rewrites("q") == ["x", "3.5 mm"]


@pytest.mark.parametrize(
    "answer", ["改写如下：\n1.退款\n2．退货", "（1）退款\n(2) 退货", "```text\n退款\n退货\n```"]
)
def test_a_list_loses_its_numbers_and_fences(answer):
    assert Rewrite(LEG, lambda query: answer, count=3).rewrites("q") == ["退款", "退货"]


def test_an_async_function_is_refused_at_once():
    async def model(query): ...

    with pytest.raises(HybridRagError, match="not an async one"):
        Rewrite(LEG, model)


def test_a_prompt_takes_the_query_as_text_and_an_answer_stays_whole():
    echo = Rewrite(LEG, MockLLM(), prompt=Rewrite.ANSWER)
    assert echo.rewrites("{count} {0}") == [Rewrite.ANSWER.replace("{query}", "{count} {0}")]
    prompts = []
    Rewrite(LEG, prompts.append, count=3, prompt="{count} of {query} {}").rewrites("q")
    assert prompts == ["3 of q {}"]


def test_the_users_query_rules_what_follows():
    index, scorer = indexed(WordEmbedder(), a="disk ERR_5021", b="disk ERR_5012"), Scorer()
    chain = Rewrite(index.pipeline(), lambda query: "ERR_5012", weight=9)
    assert ids(chain.search("ERR_5021")) == ["a", "b"]
    assert ids(chain.search(Query.parse("disk -ERR_5012"))) == ["a"]
    scorer.function = lambda query, passage: "5021" in passage
    assert ids((chain >> Rerank(scorer, blend=0.9)).search("disk")) == ["a", "b"]
    assert {query for query, _ in scorer.pairs} == {"disk"}


def test_a_hit_that_only_a_rewrite_finds_has_a_trace():
    index = indexed(WordEmbedder(), a="apple", b="pear")
    [ranking] = Rewrite(index.pipeline(), lambda query: "pear").run([Request("apple", depth=1)])
    assert [hit.trace["fusion"]["rank"] for hit in ranking] == [1, None]


def test_calls_can_overlap():
    both = Barrier(2, timeout=60)
    stage = Rewrite(LEG, lambda query: [both.wait(), "y"][1], concurrency=2)
    assert all("y" in hits[0].trace["rewrite"]["ranks"] for hits in stage.search_batch(["q", "x"]))


def test_bad_input():
    with pytest.raises(HybridRagError, match="not a str"):
        Rewrite(LEG, "a model's name")
    with pytest.raises(HybridRagError, match="must hold"):
        Rewrite(LEG, str, prompt="Rewrite this")
    with pytest.raises(TimeoutError):
        Rewrite(LEG, down).rewrites("q")
    assert "secret" not in repr(Rewrite(LEG, FakeListLLM(responses=["secret"])))
