"""A table of numbers, as loggers and spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import read_bytes, text_stream

MAX_BYTES = 64 * 1024 * 1024
MAX_ROWS, MAX_COLUMNS = 500_000, 1000
MAX_TITLE_LINES = 100
BLANKS = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"}  # noqa: RUF001
PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "'": None, " ": None, "\xa0": None, "\u202f": None})
GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?"  # thousands, then decimals


class Sheet:
    """A delimited text table, whose delimiter, title rows and decimal mark are detected.

    Its header is the first row with a cell that `is_key`. Only that column must be filled.
    Without `is_key`, the table begins at the first row of numbers, and needs no header.
    """

    def __init__(
        self, path: Path, is_key: Callable[[str], bool] | None = None, wanted: str = ""
    ) -> None:
        self.path, lines = path, _lines(path)
        first_lines = lines[:MAX_TITLE_LINES]
        found = _find_header(first_lines, is_key) if is_key else _find_numbers(first_lines)
        if found is None:
            first = next((line.strip() for line in lines if line.strip()), "")
            lack = f"no header row names {wanted}" if is_key else "no rows of numbers"
            raise AtlasError(f"{path}: {lack}. It begins {first[:80]!r}")
        top, delimiter, self.header = found
        self.has_header = bool(is_key) or not _is_numbers(self.header)
        if not self.has_header:
            top, self.header = top - 1, [f"column {i + 1}" for i in range(len(self.header))]
        if len(self.header) > MAX_COLUMNS or len(lines) - top > MAX_ROWS:
            raise AtlasError(f"{path}: over the limit of {MAX_COLUMNS} columns or {MAX_ROWS} rows")
        key = next(i for i, cell in enumerate(self.header) if not is_key or is_key(cell))
        rows = self._rows_of(lines, top + 1, delimiter)
        has_units = rows and not any(map(_has_digits_first, rows[0][1]))
        units = rows.pop(0)[1] if has_units else []
        self.units = [_cell(units, i) for i in range(len(self.header))]
        while rows and not _has_digits_first(_cell(rows[-1][1], key)):  # totals, or a signature
            first = rows[-1][1][0]
            if not is_key and _is_gap(first) and _is_numbers(rows[-1][1]):
                break  # a row with a bad cell
            rows.pop()
        self._rows = [row for row in rows if not is_key or _cell(row[1], key).lower() not in BLANKS]
        self.lines = [line for line, _ in self._rows]

    def numbers(self, columns: Sequence[int]) -> Floats:
        """A row for each of these columns. A blank cell is not-a-number."""

        def texts(column: int) -> Iterator[str]:
            return (_cell(cells, column).translate(PLAIN) for _, cells in self._rows)

        decimal = _decimal_mark(itertools.chain.from_iterable(map(texts, columns)))
        values = np.empty((len(columns), len(self._rows)))
        for row, column in zip(values, columns, strict=True):
            for i, text in enumerate(texts(column)):
                try:
                    row[i] = _number(text, decimal)
                except ValueError:
                    raise AtlasError(
                        f"{self.path}, line {self.lines[i]}: {self._rows[i][1][column][:40]!r} "
                        f"under {self.header[column]!r} is not a number such as 1{decimal}5"
                    ) from None
        return values

    def _rows_of(self, lines: list[str], top: int, delimiter: str) -> list[tuple[int, list[str]]]:
        rows, width = [], len(self.header)
        reader = _reader(lines[top:], delimiter)
        try:
            for row in reader:
                cells, line = [cell.strip() for cell in row], top + reader.line_num
                if not any(cells) or cells[:width] == self.header or _is_comment(cells[0]):
                    continue
                if any(cells[width:]):
                    hint = "; decimal commas need quotes, or semicolons" * (delimiter == ",")
                    raise AtlasError(
                        f"{self.path}, line {line}: {len(cells)} cells under {width} names{hint}"
                    )
                rows.append((line, cells))
        except csv.Error as error:
            raise AtlasError(f"{self.path}, line {top + reader.line_num}: {error}") from None
        return rows


def _cell(cells: list[str], column: int) -> str:
    """A row may end before its last columns."""
    return cells[column] if column < len(cells) else ""


def _lines(path: Path) -> list[str]:
    text = text_stream(read_bytes(path, MAX_BYTES))
    if "\0" in text.read(1000):
        raise AtlasError(f"{path}: not text; save it as CSV")
    text.seek(0)
    return list(itertools.islice(text, MAX_ROWS + MAX_TITLE_LINES + 1))


def _reader(lines: list[str], delimiter: str) -> Any:
    """A `csv.reader`, whose type has no public name."""
    if delimiter == " ":
        lines = [line.strip() for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False)


def _find_header(
    lines: list[str], is_key: Callable[[str], bool]
) -> tuple[int, str, list[str]] | None:
    """Its index, the delimiter and its cells. Spaces come last: names and titles have them."""
    for delimiters in (";\t|,", " "):
        for (index, line), delimiter in itertools.product(enumerate(lines), delimiters):
            cells = _split(line.lstrip("#% "), delimiter)
            names = [cell for cell in cells if cell and not _has_digits_first(cell)]
            if len(names) > 1 and any(map(is_key, names)):
                return index, delimiter, cells
    return None


def _find_numbers(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Like `_find_header`, for the first row of numbers, or for a row of as many names above it."""
    for (index, line), delimiter in itertools.product(enumerate(lines), ";\t|, "):
        cells = _split(line.rstrip().rstrip(delimiter), delimiter)
        if len(cells) > 2 and _is_numbers(cells):
            above = _split(lines[index - 1].lstrip("#% "), delimiter)[: len(cells)] if index else []
            if sum(cell[:1].isalpha() for cell in above) == len(cells):
                return index - 1, delimiter, above
            return index, delimiter, cells
    return None


def _is_numbers(cells: list[str]) -> bool:
    """A few bad cells do not make a title of a row."""
    return sum(map(_has_digits_first, cells)) > len(cells) / 2


def _split(line: str, delimiter: str) -> list[str]:
    if len(line) >= csv.field_size_limit():
        return []
    return [cell.strip() for row in _reader([line], delimiter) for cell in row]


def _is_comment(cell: str) -> bool:
    return cell.startswith(("#", "%", "//")) and not _is_gap(cell)


def _is_gap(cell: str) -> bool:
    """Whether it is blank, or a spreadsheet's error such as #DIV/0! or #NAME?."""
    return cell.lower() in BLANKS or bool(re.fullmatch(r"#[A-Z/0]+[!?]", cell))


def _has_digits_first(cell: str) -> bool:
    return bool(re.match(r"[-+]?[.,]?\d", cell.translate(PLAIN)))


def _decimal_mark(cells: Iterable[str]) -> str:
    """The first cell that can be read in only one way decides."""
    likely = ","
    for cell in filter(None, cells):
        marks = re.findall("[.,]", cell)
        likely = "." if "." in marks else likely
        if len(set(marks)) == 2:
            return marks[-1]
        if marks and not re.fullmatch(GROUPED.format(marks[0], marks[0]), cell):
            return marks[0]
    return likely


def _number(text: str, decimal: str) -> float:
    if text.lower() in BLANKS:
        return np.nan
    grouping = "," if decimal == "." else "."
    if grouping in text and not re.fullmatch(GROUPED.format(grouping, decimal), text):
        raise ValueError
    if not abs(value := float(text.replace(grouping, "").replace(decimal, "."))) < 1e20:
        raise ValueError
    return value
