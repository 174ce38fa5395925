"""The shape of an svmlight line, and how a file of them is told from a table."""

import re
from collections.abc import Iterable

from svmkit.datasets.formats.lines import Line

_NUMBER = r"[+-]?\d+(\.\d*)?"
_SEVERAL_LABELS = re.compile(rf"{_NUMBER}((\s*[,;]\s*|\s+){_NUMBER})+,?")
_ONE_LABEL = re.compile(r"[\w.+?-]*")
# Looser than the reader, so that a faulty svmlight file is refused as one.
_PAIRS = re.compile(r"(((qid|\d[\d_]*):[\w.+-]+(,\d+)?|0:\?)(\s+|$))++")
_FIRST_VALUE = re.compile(r"0:(\S*)")
_CLOCK_TIME = re.compile(r"[0-2]?\d:[0-5]\d(,\d+)?")
_QUOTED_OR_COMMENT = re.compile(r'(")[^"]*"|#.*')


def split_label(text: str) -> tuple[str, str]:
    """What stands before the first index:value pair, and the pairs. Either may be empty."""
    head, colon, _ = text.partition(":")
    if not colon:
        return text, ""
    words = head.rsplit(None, 1)
    label = words[0] if len(words) == 2 else ""
    return label, text[len(label) :].lstrip()


def blank_serial_number(pairs: str) -> str:
    """The pairs with NaN for a first value, at index 0, that is no number, such as LIBSVM's `?`."""
    if first := _FIRST_VALUE.match(pairs):
        try:
            float(first[1].replace("_", "?"))
        except ValueError:
            return f"0:nan{pairs[first.end() :]}"
    return pairs


def are_several_labels(label: str) -> bool:
    return bool(_SEVERAL_LABELS.fullmatch(label))


def is_svmlight(sample: Iterable[Line]) -> bool:
    """Whether at least as many lines read `label index:value ...` as do not.

    A lone label says nothing. Nor does a line that ends in what may be a time, such as 10:30,
    unless every line is like `1 10:30`.
    """
    # A quoted cell may hold anything, over several lines.
    text = _QUOTED_OR_COMMENT.sub(r"\1", "".join(line for _, line in sample))
    rows = times = times_in_cells = others = 0
    for line in filter(None, map(str.strip, text.split("\n"))):
        label, pairs = split_label(line)
        is_single = _ONE_LABEL.fullmatch(label)
        if not pairs:
            others += not re.fullmatch(_NUMBER, label)
        elif not (_PAIRS.fullmatch(pairs) and (is_single or are_several_labels(label))):
            others += 1
        elif not _CLOCK_TIME.fullmatch(pairs):
            rows += 1
        elif is_single and "," not in pairs:
            times += 1
        else:
            times_in_cells += 1
    return rows >= others if rows else times > 0 and not (others or times_in_cells)
