"""Chinese references to a part of a text, as one term however they are spelt."""

import re

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, *range(3, 10)), strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000}
_CITATION = re.compile(rf"第 ?([0-9]{{1,6}}|[{''.join(_DIGITS)}十百千]{{1,8}}) ?([条款章节])")


def citations(text: str) -> list[str]:
    """第1043条, for each 第 1043 条 or 第一千零四十三条."""
    found = _CITATION.findall(text) if "第" in text else ()
    return [f"第{_value(number)}{part}" for number, part in found]


def _value(number: str) -> int:
    total = digits = 0
    for character in number:
        if character in _UNITS:
            total, digits = total + (digits or 1) * _UNITS[character], 0
        else:
            digits = 10 * digits + int(_DIGITS.get(character, character))
    return total + digits
