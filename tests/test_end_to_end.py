"""The default models, as a newcomer meets them."""

import random
from pathlib import Path

import pytest

from hybrid_rag import Document, HybridIndex
from hybrid_rag.loaders import load
from tests.texts import PARAGRAPHS

TWINS = {
    "{}: faster attention on long inputs.": "FlashAttention-2|FlashAttention|FlashAttention-3",
    "Error {} means that the gateway timed out.": "ERR_5021|ERR_5012|ERR_5022|ERR_502",
    "The {} router supports mesh networking.": "X-200Pro|X-200|X-300Pro|X-200Plus",
    "民法典{}：家庭应当树立优良家风。": "第 1043 条|第 1034 条|第 1044 条|第 143 条",
    "Battery life of the {}.": "iPhone 16 Pro Max|iPhone 16 Pro|iPhone 15 Pro Max|iPhone 16",
    "{} 已发货，预计三天内送达。": "订单号 2026012345|订单号 2026012354|订单号 2026012346",
}
CODES = {code: text.format(code) for text, codes in TWINS.items() for code in codes.split("|")}


@pytest.fixture(scope="module")
def index(default_embedder):
    index = HybridIndex()
    index.add([*PARAGRAPHS[1:], *load(Path(__file__).parent.parent / "examples/sample/lora.md")])
    index.add(Document(text, id=code) for code, text in CODES.items())
    return index


@pytest.fixture(params=[False, True], ids=["fused", "reranked"])
def rerank(request):
    return request.param and bool(request.getfixturevalue("default_reranker"))


def test_a_chinese_query_finds_an_english_abstract(index, rerank):
    assert index.search("降低显存消耗的微调技术", rerank=rerank)[0].title.startswith("LoRA")


@pytest.mark.parametrize("code", CODES)
def test_a_code_comes_before_its_near_twins(index, code, rerank):
    assert index.search(code, rerank=rerank)[0].id == code


@pytest.mark.parametrize("query", ["how can I fix ERR_5021?", "请问ERR_5021这个错误应该怎么处理"])
def test_a_code_inside_a_question(index, query):
    assert index.search(query)[0].id == "ERR_5021"


@pytest.mark.parametrize(
    "query", ["民法典第1043条规定了什么", "第 1043 条 个人信息", "第一千零四十三条有效吗"]
)
def test_an_article_inside_a_question(default_embedder, query):
    index = HybridIndex()
    index.add(
        [
            "第1043条 家庭应当树立优良家风，弘扬家庭美德。",
            "第143条 具备下列条件的民事法律行为有效。",
            "第一千零三十四条 自然人的个人信息受法律保护。",
        ]
    )
    assert "家风" in index.search(query)[0].text


def test_a_long_document_is_found_by_its_last_paragraph(default_embedder, rerank):
    rng = random.Random(0)
    filler = [" ".join(rng.sample(PARAGRAPHS[:6], 3)) for _ in range(240)]
    ending = (
        "Before leaving the cabin for the winter, shut the main valve, open every tap and pour "
        "antifreeze into the drains, or the frost will split the plumbing."
    )
    long = Document("\n\n".join([*filler, ending]), id="long")
    assert len(long.text.split()) > 20_000
    index = HybridIndex()
    index.add(
        [
            long,
            *PARAGRAPHS,
            "Winter tyres grip better in the cold.",
            "A holiday home needs insurance.",
        ]
    )
    [best, *_] = index.search(
        "how to stop water pipes bursting in an empty cottage", mode="dense", rerank=rerank
    )
    assert (best.id, best.passage[-len(ending) :]) == ("long", ending)
