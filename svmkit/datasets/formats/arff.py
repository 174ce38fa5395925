"""Weka's ARFF files, through SciPy's reader."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Tabular
from svmkit.base.wording import count_noun
from svmkit.datasets.formats.lines import Line

# Such as '3 inch' or "3 inch", in which a backslash escapes the next character.
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*" """.strip())
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED.pattern})|(?:^|\s+)%.*")
_ESCAPED_LETTER = re.compile(r"&#(\d+);")
_NAMED = r"\S+\s+(?:'[^']*'|[^'\s{]+)"
_DEFAULT_DATE = "'yyyy-MM-ddTHH:mm:ss'"


def is_arff(sample: Iterable[Line]) -> bool:
    """Whether the first line below any comments names a relation.

    The comments may fill the whole sample. A table's header that starts with % is a single line.
    """
    texts = [text.strip() for _, text in sample]
    first = next((text for text in texts if not text.startswith("%")), None)
    return len(texts) > 1 if first is None else first.lower().startswith("@relation")


def read_arff(lines: Iterable[Line]) -> Tabular:
    """The table as a pandas frame, in which a nominal attribute is a column of categories."""
    import pandas as pd
    from scipy.io import arff

    feed = _Feed(lines)
    try:
        rows, attributes = arff.loadarff(feed)
    except DataError:
        raise
    except NotImplementedError as error:
        raise _refuse_variant("has a string attribute") from error
    except StopIteration as error:
        raise DataError("The file begins like an ARFF file, but has no @data line.") from error
    # SciPy lets through whatever the parsing of a value raises.
    except Exception as error:
        # It wraps what is raised while it reads the header.
        if isinstance(error.__cause__, DataError):
            raise error.__cause__ from None
        raise DataError(f"Line {feed.line} cannot be read as ARFF: {error!s:.200}.") from error
    columns = {}
    for name, kind in zip(attributes.names(), attributes.types(), strict=True):
        column = rows[name][1:]
        columns[_unescape(name.strip("'\""))] = (
            _as_category(column) if kind == "nominal" else column
        )
    return pd.DataFrame(columns)


class _Feed:
    """Hands lines to the reader in the one spelling that it reads reliably.

    It takes only ASCII, guesses the quotes from the first row, ignores a row's surplus values,
    knows no comment at the end of a line, and does not say where an error arose.
    """

    def __init__(self, lines: Iterable[Line]) -> None:
        self.line = 0
        self._texts = self._tidy(lines)

    def __iter__(self) -> Iterator[str]:
        return self._texts

    def __next__(self) -> str:
        return next(self._texts)

    def read(self) -> str:
        """SciPy knows an open file by this method."""
        return "".join(self)

    def _tidy(self, lines: Iterable[Line]) -> Iterator[str]:
        width, is_data = 0, False
        for self.line, given in lines:
            text = given.strip().encode("ascii", "xmlcharrefreplace").decode()
            if not (text := _QUOTED_OR_COMMENT.sub(r"\1", text) if "%" in text else text):
                continue
            if is_data:
                yield self._tidy_row(text, width)
                continue
            yield _tidy_declaration(text)
            width += text.lower().startswith("@attribute")
            if is_data := text.lower().startswith("@data"):
                # This row settles the guess, and is dropped afterwards.
                yield ",".join(["'?'"] * width)

    def _tidy_row(self, text: str, width: int) -> str:
        """As in Weka, spaces may stand for the commas, and a comma may end the row."""
        if text.startswith("{"):
            raise _refuse_variant("is sparse")
        text = _tighten(text, ",\t").rstrip(",")
        if width > 1 and _count_values(text) == 1:
            text = _tighten(text, " ")
        if (n := _count_values(text)) != width:
            if text.endswith("}"):
                raise _refuse_variant(f"gives the row on line {self.line} a weight")
            raise DataError(
                f"Line {self.line} has {count_noun(n, 'value')}, but the file declares "
                f"{count_noun(width, 'attribute')}. Mend the line."
            )
        return text


def _tidy_declaration(text: str) -> str:
    if re.fullmatch(r"@attribute\s.*\srelational", text, re.IGNORECASE):
        raise _refuse_variant("has a relational attribute")
    text = _tighten(text, ",")
    if date := re.fullmatch(rf"({_NAMED})\s+date(?:\s+(.*))?", text, re.IGNORECASE):
        # SciPy has no default format, and takes Java's quotes round a letter for part of the date.
        return f"{date[1]} date {(date[2] or _DEFAULT_DATE).replace('&#39;', '')}"
    # The list of categories may follow the name at once.
    return re.sub(rf"^({_NAMED})\{{", r"\1 {", text)


def _count_values(row: str) -> int:
    return (_QUOTED.sub("", row) if "'" in row else row).count(",") + 1


def _tighten(text: str, separators: str) -> str:
    """With single quotes, and with bare commas between the values."""

    def respell(match: re.Match[str]) -> str:
        return "'" + re.sub(r"\\?'", "&#39;", match[1][1:-1]) + "'" if match[1] else ","

    if not re.search(r"""['"\s]""", text):
        return text
    return re.sub(rf"({_QUOTED.pattern})|\s*[{separators}]\s*", respell, text)


def _unescape(text: str) -> str:
    return _ESCAPED_LETTER.sub(lambda match: chr(int(match[1])), text)


def _as_category(column: Array) -> Tabular:
    import pandas as pd

    values, codes = np.unique(column, return_inverse=True)
    texts = [None if value == b"?" else _unescape(value.decode()) for value in values]
    return pd.Categorical(np.array(texts, dtype=object)[codes])


def _refuse_variant(finding: str) -> DataError:
    return DataError(
        f"This ARFF file {finding}, and svmkit reads only dense, unweighted rows of numeric, "
        "nominal and date attributes. Save it as CSV, as Weka can."
    )
