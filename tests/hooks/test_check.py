"""What the check, the search and a prompt's recall say, and keep from saying, with the real model."""

import re

import pytest

from labbook.notebook import words
from tests.driver import eventually, status

# A change, and one that is not the same.
UNLIKE = [
    ("把连接池调大来解决超时", "把连接池调小来解决超时"),
    ("启用查询缓存", "不要启用查询缓存"),
    ("Den Verbindungspool vergrößern", "Den Verbindungspool verkleinern"),
    ("Query Cache im Worker aktivieren", "Query Cache im Worker deaktivieren"),
    ("Timeout verhogen", "Timeout verlagen"),
    ("Timeout von 5 auf 60 setzen", "Timeout von 60 auf 5 setzen"),
    ("Adiciona o cache de consultas do worker", "Remove o cache de consultas do worker"),
    ("Увеличить размер пула соединений", "Уменьшить размер пула соединений"),
    ("pool_size と max_overflow を増やす", "pool_size と max_overflow を減らす"),
    ("연결 풀 크기를 늘린다", "연결 풀 크기를 줄인다"),
    ("เพิ่มขนาดพูลการเชื่อมต่อ", "ลดขนาดพูลการเชื่อมต่อ"),
    ("เปลี่ยนสีปุ่มเป็นสีแดง", "วันนี้อากาศดีมาก"),
]
# A record, a prompt on its subject, and prompts on others.
PROMPTS = [
    (
        "接続プールのサイズを増やしてタイムアウトを直してください",
        "タイムアウトするので接続プールを大きくして",
        ["ログイン画面のボタンの色を変えてください", "秋についての俳句を書いてください"],
    ),
    (
        "연결 풀 크기를 늘려서 타임아웃을 해결합니다",
        "타임아웃이 나니까 연결 풀 크기를 키워 주세요",
        ["로그인 화면의 버튼 색상을 바꿔 주세요", "가을에 대한 시를 작성합니다"],
    ),
    (
        "เพิ่มขนาดพูลการเชื่อมต่อเพื่อแก้ปัญหาหมดเวลา",
        "ช่วยเพิ่มขนาดพูลการเชื่อมต่อให้หน่อย",
        ["ช่วยเปลี่ยนสีปุ่มในหน้าเข้าสู่ระบบให้หน่อย", "เขียนบทกวีเกี่ยวกับฤดูฝน"],
    ),
    ("把连接池调大来解决超时", "连接池又超时了", ["请把登录页面的按钮改成红色"]),
    (
        "Den Verbindungspool vergrößern, damit die Anfragen nicht warten",
        "Bitte den Verbindungspool vergrößern",
        ["Bitte die Farbe der Schaltfläche auf der Startseite ändern"],
    ),
]


def test_in_other_languages_only_nearly_the_same_text_is_a_repeat(lab):
    for number, (failed, other) in enumerate(UNLIKE):
        lab.trial(f"part{number}/db.py", failed)
        assert lab.check(f"part{number}/db.py", other).startswith("RELATED"), other
        assert lab.check(f"part{number}/db.py", f" {failed.upper()}.").startswith("REPEAT"), failed
    assert lab.check("part2/db.py", "Verbindungspool vergrößern").startswith("REPEAT")
    assert lab.check("web/page.css", "วันนี้อากาศดีมาก").startswith("CLEAR")


def test_a_prompt_in_another_language_recalls_only_what_it_is_about(repo, claude, lab):
    failures = [lab.trial("src/db.py", text) for text, _, _ in PROMPTS]
    for text, _, _ in PROMPTS:
        lab.log_decision(decision=text, rationale="-")
    eventually(lambda: not status(repo)["pending"])
    for _, _, unrelated in PROMPTS:
        for prompt in unrelated:
            assert claude.context("UserPromptSubmit", prompt=prompt) == "", prompt
    for failure, (_, related, _) in zip(failures, PROMPTS, strict=True):
        assert f"#{failure}" in claude.context("UserPromptSubmit", prompt=related), related


@pytest.mark.parametrize(
    ("failed", "lesson", "proposal"),
    [
        ("Compute the prefix on each call", "precompute the prefix", "Precompute the prefix"),
        (
            "Cache the log prefix in format_line with lru_cache",
            "Hashing costs more than it saves, so precompute the prefix instead of caching it.",
            "Precompute the log prefix in format_line",
        ),
        ("Retry the upload three times", "Don't retry at once; add jitter", "Retry the upload with jitter"),
    ],
)
def test_following_a_failures_lesson_is_no_repeat(lab, failed, lesson, proposal):
    lab.trial("src/db.py", failed, key_learning=lesson)
    assert lab.check("src/db.py", proposal).startswith("RELATED")
    assert words.follows_lesson(proposal, failed, lesson)
    assert lab.check("src/db.py", failed).startswith("REPEAT")


def test_doing_what_a_lesson_warns_of_is_a_repeat(lab):
    lab.trial("src/db.py", "Raise the pool size", key_learning="Never raise the connection pool size")
    assert lab.check("src/db.py", "Raise the connection pool size").startswith("REPEAT")


def test_failures_that_share_only_the_file_get_one_short_line_each(lab):
    told = {"error_summary": "FATAL: too many clients", "key_learning": "The server allows 100"}
    failure = lab.trial("src/db.py", "Raise the pool size", **told)
    proposal = "Close idle connections when the server stops"
    answer = lab.check("src/db.py", proposal)
    assert answer.startswith("RELATED: only by the file")
    assert re.search(rf"\n- ❌ #{failure} Raise the pool size → failure, [\d-]+ \(same file only\)$", answer)
    assert "FATAL" in lab.check("src/db.py", proposal, full_history=True)
    assert "FATAL" in lab.check("src/db.py", "Allow more connections in the pool")


def test_every_line_of_a_long_traceback_can_be_searched_for(repo, lab):
    frames = [
        f'  File "app/layer{at}.py", line {at}, in handle\n    return forward(request)' for at in range(40)
    ]
    frames[20] = frames[20].replace("forward", "marshal")
    error = "\n".join(("Traceback (most recent call last):", *frames, "KeyError: 'zanzibar'"))
    failure = lab.trial("src/db.py", "Raise the pool size", error_summary=error)
    for place in ("Tanzania", "Kenya", "Madagascar"):
        lab.trial("src/retry.py", f"Add a time zone for {place}", "success")
    eventually(lambda: not status(repo)["pending"])
    for word in ("zanzibar", "KeyError", "marshal"):
        assert lab.memory_search(query=word)[0]["id"] == failure, word
