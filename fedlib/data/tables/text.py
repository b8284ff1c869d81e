"""Delimited text files: their encoding, their separator and their fields."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from fedlib.data.tables.names import find_header
from fedlib.data.tables.options import ReadOptions

HEAD_ROWS = 100
CELLS_PER_CHUNK = 500_000
LONGEST_FIELD = 2**24
SEPARATORS = ",;\t|"
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")


class Lines(io.TextIOWrapper):
    """A text file's lines, without the padding that a strict CSV parser trips over."""

    padding = re.compile(r'" +(?=[,;\t|]|$)')
    count = 0

    def __next__(self) -> str:  # type: ignore[override]
        self.count += 1
        line = super().__next__().replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
        return self.padding.sub(self._unpad, line) if '" ' in line else line

    @staticmethod
    def _unpad(match: re.Match[str]) -> str:
        closes_field = match.string.count('"', 0, match.start()) % 2 == 1
        return '"' if closes_field else match.group()


def read_text(
    path: Path, wanted: Sequence[str], options: ReadOptions, notes: list[str]
) -> tuple[list[str], str, Iterator[pd.DataFrame]]:
    """The header, the separator, and the rows below in chunks, indexed by row number.

    A chunk is wider than the header. A field that a row lacks is null.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))
    encoding = _choose_encoding(path, options.encoding, notes)
    with Lines(path.open("rb"), encoding) as lines:
        head = list(itertools.islice(lines, HEAD_ROWS + (options.header_row or 0)))
    sample = "".join(head)
    if not sample.strip():
        raise ValueError(f"{path} is empty")
    if len(CONTROL_CHARACTER.findall(sample)) > len(sample) / 100:
        raise not_a_table(path)
    try:
        separator = options.separator or _choose_separator(head, wanted, options.header_row)
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error:
        raise not_a_table(path) from None
    position, hits = find_header(rows, wanted, options.header_row)
    header = rows[position]
    below = [len(row) for row in rows[position + 1 :] if row]
    aligned = len(header) > 1 and below.count(len(header)) >= len(below) / 2
    if hits == 0 and (not aligned or sample.lstrip().startswith(("{", "[{", "[\n", "<"))):
        raise not_a_table(path)

    def chunks() -> Iterator[pd.DataFrame]:
        with Lines(path.open("rb"), encoding) as lines:
            for _ in range(ends[position - 1] if position else 0):
                next(lines)
            widest = max(len(row) for row in rows[position:])
            yield from _read_fields(lines, separator, widest + 1, position + 1, path)

    return header, separator, chunks()


def _read_fields(
    lines: Lines, separator: str, width: int, header_row: int, path: Path
) -> Iterator[pd.DataFrame]:
    """Every field as typed. Only pandas' Python parser tells a short row from empty cells."""
    try:
        for chunk in pd.read_csv(
            lines,
            sep=separator,
            header=None,
            names=list(range(width)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",
            chunksize=max(1000, CELLS_PER_CHUNK // width),
        ):
            chunk.index += header_row
            yield chunk.drop(index=header_row, errors="ignore")
    except (pd.errors.ParserError, csv.Error) as error:
        if long_row := re.search(r"in line (\d+), saw", str(error)):
            raise too_many_fields(path, int(long_row[1]) + header_row - 1) from None
        raise ValueError(
            f"{path}: a quoted field at or before line {lines.count} is not closed properly"
        ) from None


def too_many_fields(path: Path, row: int) -> ValueError:
    return ValueError(
        f"{path}, row {row}: more fields than the header has names; quote values that hold "
        "the separator, or correct a guess with --separator or --header-row"
    )


def not_a_table(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not a table: expected CSV, TSV, Excel or Parquet with a row of column "
        f"names (--separator names an unusual separator, --header-row a row past {HEAD_ROWS})"
    )


def _choose_encoding(path: Path, given: str | None, notes: list[str]) -> str:
    """A byte-order mark decides; else the user; else UTF-16, UTF-8 or Windows-1252."""
    with path.open("rb") as file:
        start = file.read(4096)
    marked = [name for mark, name in BYTE_ORDER_MARKS.items() if start.startswith(mark)]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if marked or given:
        candidates = marked[:1] or [str(given)]
    elif abs(even - odd) > len(start) / 4:
        candidates = ["utf-16-le" if odd > even else "utf-16-be"]
    else:
        candidates = ["utf-8", "cp1252"]
    for encoding in candidates:
        if _decodes(path, encoding):
            if encoding == "cp1252" and not given:
                notes.append(f"Read {path.name} as Windows-1252 (--encoding overrides).")
            return encoding
    if 0 in start and len(candidates) > 1:
        raise not_a_table(path)
    raise ValueError(
        f"{path} is not a table in {' or '.join(candidates)} text; "
        "if it is text, name its encoding with --encoding"
    )


def _decodes(path: Path, encoding: str) -> bool:
    try:
        with path.open(encoding=encoding) as file:
            while file.read(1 << 20):
                pass
    except UnicodeError:
        return False
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown; try utf-8 or cp1252") from None
    return True


def _choose_separator(head: list[str], wanted: Sequence[str], header_row: int | None) -> str:
    """The separator that reveals the wanted names, and then gives rows of one width."""

    def merit(separator: str) -> tuple[int, bool, float, int]:
        rows = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
        position, hits = find_header(rows, wanted, header_row)
        widths = [len(row) for row in rows[position:] if row] or [0]
        return hits, widths[0] > 1, widths.count(widths[0]) / len(widths), widths[0]

    return max(SEPARATORS, key=merit)
