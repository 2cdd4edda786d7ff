import copy
import pickle

import jieba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybrid_rag import Analyzer, Document, HybridIndex, HybridRagError
from tests.fakes import ids

UNRELATED = ["The weather is mild today.", "今天天气很好。", "Bananas ripen quickly."]


def keywords(analyzer=None, **texts):
    index = HybridIndex(embedder=None, analyzer=analyzer)
    index.add([*UNRELATED, *(Document(text, id=id) for id, text in texts.items())])
    return index


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The gateways restarted.", "gateway restart"),
        ("ERR_5021", "err_5021 err5021 err 5021"),
        ("X-200Pro", "x-200pro x200pro x 200pro 200 pro"),
        ("C++, C# and a+b", "c++ c c# c b"),
        ("torch.nn", "torch.nn torchnn torch nn"),
        ("getUserId", "getuserid get user id"),
        ("v1.2.3", "v1.2.3 v 1.2.3"),
        ("the user's e-mail", "user email e mail"),
        ("1,000 of 0.05", "1000 0.05"),
        ("WHO said it, vitamin A", "who said vitamin a"),
        ("第1043条", "第 1043 条 第1043条"),
        ("Ｃａｆé™", "cafe"),
        ("显著", "显著 显 著"),
        ("हिन्दी", "हिन्दी"),
        ("コーヒー", "コー ーヒ ヒー コーヒ ーヒー"),
        (" ,。！ \0", ""),
    ],
)
def test_terms(text, terms):
    assert Analyzer()(text) == terms.split()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("差旅报销需要发票", "报销"),
        ("Restart the Gateway.", "gateway"),
        ("Restart the Gateway.", "restarting"),
        ("型号ＲＸ７８停产", "rx78"),
        ("型号rx78停产", "ＲＸ７８"),
        ("資料庫連線逾時", "资料库"),
        ("资料库连线逾时", "資料庫"),
        ("请找邝铭要发票", "邝铭"),
        ("岚图库已迁移", "岚图"),
        ("model KX-TG4324B", "KXTG4324B"),
        ("สนามกีฬาฮาร์วาร์ดตั้งอยู่ที่ไหน", "กีฬา"),
    ],
)
def test_found_with_no_setup(text, query):
    assert [hit.text for hit in keywords(a=text).search(query)] == [text]


@pytest.mark.parametrize(
    ("better", "worse", "query"),
    [
        ("C++ guide", "C# guide", "C++"),
        ("use 2.10.3", "use 3.10.2", "2.10.3"),
        ("报错ERR_5021", "ERR 17 on port 5021", "err_5021"),
        ("vitamin K dose", "vitamin D dose", "vitamin K"),
    ],
)
def test_near_twins_do_not_tie(better, worse, query):
    first, *rest = keywords(z=better, a=worse).search(query)
    assert first.id == "z"
    assert all(hit.score < first.score for hit in rest)


def test_a_part_finds_the_identifier():
    assert set(ids(keywords(a="报错ERR_5021", b="ERR 17 on port 5021").search("5021"))) == {
        "a",
        "b",
    }


def test_spaces_and_commas_are_not_terms():
    assert keywords(a="red fox, 红狐").search("zzz yyy,") == []


@pytest.mark.parametrize("word", ["A/B实验", "星河 Pro"])
def test_a_custom_word_is_one_term(word):
    analyzer = Analyzer(words=["A/B实验", "星河 Pro"])
    texts = {"z": "星河 Pro的A/B实验", "b": "B组实验用星河A款, 非Pro"}
    assert analyzer(texts["z"]).count(word.lower()) == 1
    assert word.lower() not in analyzer(texts["b"])
    assert keywords(analyzer, **texts).search(word)[0].id == "z"


def test_custom_words_stay_in_their_analyzer():
    text = "云枢网关已上线"
    before = Analyzer()(text), jieba.lcut(text)
    assert "云枢网关" in Analyzer(words=["云枢网关"])(text)
    assert (Analyzer()(text), jieba.lcut(text)) == before
    assert "云枢网关" not in before[0]


def test_a_jieba_dictionary_file(tmp_path):
    file = tmp_path / "words.txt"
    file.write_bytes("\ufeff云枢网关 10 nz\r\n\r\n岚图库\t3\r\n星河 Pro nz\r\n".encode())
    assert Analyzer(words=file).words == {"云枢网关": 10, "岚图库": 3, "星河 Pro": None}
    file.write_bytes("云枢网关".encode("gbk"))
    with pytest.raises(HybridRagError, match="UTF-8"):
        Analyzer(words=file)


def test_words_are_those_of_jiebas_search_mode():
    text = "小明硕士毕业于中国科学院计算所后在日本京都大学深造研究自然语言处理"
    expected = [word for word in jieba.lcut_for_search(text) if len(word) > 1]
    assert sorted(Analyzer()(text)) == sorted([*expected, *text])


def test_a_users_segmenter_is_used_and_left_alone():
    segmenter = jieba.Tokenizer()
    segmenter.add_word("云枢网关")
    analyzer = Analyzer(segmenter=segmenter, words=["岚图库"])
    assert {"云枢网关", "岚图库"} <= set(copy.deepcopy(analyzer)("云枢网关连接岚图库"))
    assert "岚图库" not in segmenter.FREQ


@pytest.mark.parametrize(("query", "order"), [("PTO", ["a", "b"]), ("年假", ["b", "a"])])
def test_synonyms_are_found_after_the_word_typed(query, order):
    index = keywords(Analyzer(synonyms=[["年假", "PTO"]]), a="PTO rules", b="年假规定")
    assert ids(index.search(query)) == order


def test_languages_and_stop_words():
    assert Analyzer(language="german")("Häuser") == Analyzer(language="de")("Haus") == ["haus"]
    assert Analyzer(language=None)("the houses") == ["the", "houses"]
    assert Analyzer(stopwords=["Houses", "的"])("the houses 的") == ["the"]
    with pytest.raises(HybridRagError, match="klingon"):
        Analyzer(language="klingon")
    with pytest.raises(HybridRagError, match="list"):
        Analyzer(synonyms=["年假", "PTO"])


def test_a_copy_gives_the_same_terms():
    analyzer, text = Analyzer(words=["云枢网关"], synonyms=[["年假", "PTO"]]), "云枢网关 PTO days"
    assert pickle.loads(pickle.dumps(analyzer))(text) == analyzer(text)


@given(st.text(st.characters(codec=None) | st.sampled_from("aZ9_-.'+#, 的體ｆ\ud800")))
def test_any_text_gives_the_same_clean_terms_each_time(text):
    analyzer = Analyzer()
    terms = analyzer(text)
    assert all(term and term.encode() for term in terms)
    assert analyzer(f"{text} {text}") == terms * 2


@pytest.mark.parametrize("query", ["手机", "移动电话", "Mobile-Phones"])
def test_synonyms_span_words_and_languages(query):
    analyzer = Analyzer(synonyms=[["手机", "移动电话", "mobile phone"]])
    texts = {"手机": "新手機", "移动电话": "新移动电话", "Mobile-Phones": "a new mobile phone"}
    found = ids(keywords(analyzer, **texts).search(query))
    assert (found[0], set(found)) == (query, set(texts))
    assert "=手机" not in analyzer("phone mobile")


@pytest.mark.parametrize("rare", ["automobile", "motor car unit", "汽车"])
def test_a_rare_synonym_stays_below_the_word_typed(rare):
    analyzer = Analyzer(synonyms=[["sedan", "automobile", "motor car", "motor car unit", "汽车"]])
    texts = {f"b{i}": f"red sedan {i}" for i in range(30)}
    assert ids(keywords(analyzer, a=f"red {rare}", **texts).search("sedan", 99))[30:] == ["a"]
    assert analyzer(rare).count("=sedan") == 1


def test_groups_that_share_a_word_stay_apart():
    analyzer = Analyzer(synonyms=[["bank", "shore"], ["bank", "lender"]])
    index = keywords(analyzer, a="shore", b="lender")
    assert (ids(index.search("shore")), ids(index.search("bank"))) == (["a"], ["a", "b"])


def test_a_synonym_in_capitals_is_not_the_stop_word():
    index = keywords(Analyzer(synonyms=[["IT", "information technology"]]), a="IT desk", b="It is")
    assert ids(index.search("information technology")) == ["a"]


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("见第 1043 条", "第1043条"),
        ("第一千零四十三條", "第1043条"),
        ("第一〇四三条", "第1043条"),
        ("第十二章", "第12章"),
        ("第二百一十款", "第210款"),
        ("第０７节", "第7节"),
    ],
)
def test_a_citation_is_one_term_however_it_is_spelt(text, term):
    assert Analyzer()(text).count(term) == 1
