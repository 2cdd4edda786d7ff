import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybrid_rag import Document, HybridRagError, Query
from hybrid_rag.analysis.syntax import QuerySyntaxError
from hybrid_rag.filters import matches


@pytest.mark.parametrize(
    ("text", "words", "demands"),
    [
        (
            '"连接字符串" +sqlite -mysql title:format^2 conection~',
            "连接字符串 sqlite format conection",
            '"连接字符串" AND sqlite AND NOT mysql',
        ),
        ("oak elm", "oak elm", ""),
        ("oak OR elm AND ash", "oak elm ash", "oak OR (elm AND ash)"),
        ("yew (oak OR elm) AND ash", "yew oak elm ash", "(oak OR elm) AND ash"),
        ("oak AND NOT elm", "oak", "oak AND NOT elm"),
        ("oak NOT elm", "oak", "NOT elm"),
        ("(oak elm)^2 ash", "oak elm ash", ""),
        ("+(oak elm -ash)", "oak elm", "NOT ash AND (oak OR elm)"),
        ("+(+oak elm)", "oak elm", "oak"),
        ("yew -(oak elm)", "yew", "NOT (oak OR elm)"),
        ("-(oak -elm)", "elm", "NOT (NOT elm AND oak)"),
        ("title:oak", "oak", "title:oak"),
        ("title:(oak elm)", "oak elm", "title:oak OR title:elm"),
        ("title:(oak elm)^2", "oak elm", ""),
        ("+title:oak^2", "oak", "title:oak"),
        ('作者:"Tri Dao"', "Tri Dao", '作者:"Tri Dao"'),
        ("“猫追老鼠”", "猫追老鼠", '"猫追老鼠"'),
        ("+conection~ +colur~1 +ERR_5012~", "conection colur ERR_5012", None),
        ("oak and elm or not ANDROID", "oak and elm or not ANDROID", ""),
        ("C++ X-200 a - b --force main()", "C++ X-200 a b --force main()", ""),
        ("std::map https://a.b/c 12:30 C:\\tmp note: x", None, ""),
        (r"a\:b \-5 \(c\) 2\^3", "a:b -5 (c) 2^3", ""),
        (r"title\：格式 \「猫」", "title：格式 「猫」", ""),
        ('+, "" () oak', "oak", ""),
        ("", "", ""),
    ],
)
def test_what_a_query_means(text, words, demands):
    query = Query.parse(text)
    assert query == (text if words is None else words)
    fuzzy = "conection~2 AND colur~1 AND ERR_5012"
    assert query.demands == (fuzzy if demands is None else demands)


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("title：格式 text：“连接 字符串”", 'title:格式 text:"连接 字符串"'),
        ("+作者：张三 -作者：李四 NOT 标签：草稿", "+作者:张三 -作者:李四 NOT 标签:草稿"),
        ("（猫 OR 狗）AND「老鼠」", '(猫 OR 狗)AND"老鼠"'),
        ("title：（猫 狗)＾２", "title:(猫 狗)^2"),
        ("＋猫 －狗 ＂老 鼠＂", '+猫 -狗 "老 鼠"'),
        ("+conection～ （colur～1）", "+conection~ (colur~1)"),
        ("「他说“好”」", r'"他说\“好\”"'),
    ],
)
def test_a_chinese_keyboard_has_the_same_operators(wide, narrow):
    ours, usual = Query.parse(wide), Query.parse(narrow)
    assert (ours, ours.wanted, ours.demands) == (usual, usual.wanted, usual.demands)


@pytest.mark.parametrize("text", ["注意：格式", "ERR_5021：网关超时", "3～5天 a～z 好的～～"])
def test_chinese_prose_has_no_operators(text):
    assert (Query.parse(text), Query.parse(text).demands) == (text, "")


def test_boosts_multiply():
    wanted = Query.parse("(oak^2 elm)^1.5 ash -yew").wanted
    assert [(w.mention.text, w.boost) for w in wanted] == [("oak", 3), ("elm", 1.5), ("ash", 1)]


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ('oak "elm ash', 4, "never closed"),
        ("oak (elm", 4, "never closed"),
        ("猫 （狗", 2, "never closed"),
        ("猫 「狗", 2, "never closed"),
        ("oak elm)", 7, "closes nothing"),
        ("oak AND", 7, "missing"),
        ("OR oak", 0, "missing"),
        ("oak^", 4, "number"),
        ("oak^0", 4, "number"),
        ("oak^" + "9" * 400, 4, "number"),
        ("oak~3", 4, "edits"),
        ('"oak elm"~2', 9, "must follow a word"),
        ("NOT -oak", 4, "sign"),
        ("(" * 5000, 16, "nested"),
        ("a " * 1001, 2000, "parts"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_error_has_its_position(text, position, cause):
    with pytest.raises(HybridRagError, match=f"{cause}.*position {position} ") as caught:
        Query.parse(text)
    assert pickle.loads(pickle.dumps(caught.value)).position == position


def test_only_a_string_is_parsed():
    with pytest.raises(HybridRagError, match="takes a string"):
        Query.parse(None)


def test_copies_keep_the_operators():
    query = Query.parse("oak -elm")
    for twin in (pickle.loads(pickle.dumps(query)), copy.deepcopy(query), Query.parse(query)):
        assert (twin, twin.constraint, repr(twin)) == ("oak", query.constraint, repr(query))


marks = '+-"“()^~:\\ .2「」（）～：'
pieces = [*marks, " AND ", " OR ", "NOT ", "oak", "title:", "猫", "\ud800", " "]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=14).map("".join))
def test_any_text_gives_a_query_or_an_error_with_its_position(text):
    try:
        query = Query.parse(text)
    except QuerySyntaxError as error:
        assert 0 <= error.position <= len(text)
        assert f"position {error.position} " in str(error)
    else:
        assert matches(query.constraint, Document("oak 猫", title="2")) in (True, False)
        assert (query.constraint is None) == (not query.demands)


@pytest.mark.parametrize(
    ("query", "has", "lacks"),
    [
        ('"猫追老鼠"', "那只貓追\n老鼠了", "老鼠追猫"),
        ("+数据", "大数据库", "这个参数，据说没用"),
        ('"connection string"', "Connection-Strings", "string connection"),
        ('"state-of-the-art"', "the state of the art", "state art"),
        ('"to be or not"', "To be, or not to be", "to be or to do"),
        ('"Error 404"', "(error: 404)", "error 4040, 404"),
        ('"v1.2.3 is out"', "V1.2.3 is out", "v1.2.30 is out"),
        ('"don\'t stop"', "Don’t stop", "do stop"),
        ('"human beings"', "a human being", "being human"),
        ("+MySQL", "mysql", "SQL"),
        ("+mysql", "MySQL", "my sql"),
        ("+ERR_5021", "报错err_5021", "ERR 17 on port 5021"),
        ("+5021", "ERR_5021", "50210"),
        ("+C++", "modern C++", "modern C"),
        ("+the", "The end", "theory"),
        ("+กีฬา", "สนามกีฬาฮาร์วาร์ด", "กีตาร์"),
        ("+conection~", "connections", "collation"),
        ("+connectoin~1", "connection", "conduction"),
        ("+ERR_5012~", "ERR_5012", "ERR_5021"),
        ("+kettle~", "kettles", "cattle"),
    ],
)
def test_what_counts_as_a_mention(query, has, lacks):
    constraint = Query.parse(query).constraint
    assert matches(constraint, Document(has))
    assert not matches(constraint, Document(lacks))
