"""Reads one raw CSV file into typed columns, and names the line of any fault."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from spinwatt.errors import BadInput
from spinwatt.run.schema import RAW_FILES, RawFile

LINE = "line"


def read_raw_file(
    folder: Path, name: str, format_version: int, committed: pl.Series | None = None
) -> pl.DataFrame:
    """Rows of windows outside `committed`, and a last line without its newline, are left out."""
    path, file = folder / f"{name}.csv", RAW_FILES[name]
    absent = {column: file.columns[column] for column in file.since_format_2 if format_version < 2}
    file = replace(
        file, columns={column: dtype for column, dtype in file.columns.items() if column not in absent}
    )
    data = _whole_lines(path)
    header = _checked_header(data, file, path)
    rows = _parse(data, file, path).with_row_index(LINE, offset=2)
    rows = rows.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    if committed is not None:
        rows = rows.filter(pl.col("window_id").is_in(committed.implode()).fill_null(True))
    for is_faulty, fault in _faults(file):
        if (line := rows.select(pl.col(LINE).filter(is_faulty).min()).item()) is not None:
            raise damaged(path, f"line {line}: {fault}")
    empty = {column: pl.lit(None, dtype) for column, dtype in absent.items()}
    return rows.select(*(column for column in header if column in file.columns), **empty)


def damaged(path: Path, cause: str) -> BadInput:
    return BadInput(f"{path} is damaged: {cause}")


def _whole_lines(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    return data[: data.rfind(b"\n") + 1].removeprefix(codecs.BOM_UTF8)


def _checked_header(data: bytes, file: RawFile, path: Path) -> list[str]:
    lines = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), strict=True)
    try:
        header = next(lines, [])
        if missing := [column for column in file.columns if column not in header]:
            if len(missing) == len(file.columns):
                raise damaged(
                    path, "line 1 is not the header that spinwatt writes, with commas between names"
                )
            raise damaged(path, f"it has no column {missing[0]}")
        if len(set(header)) < len(header):
            raise damaged(path, "its header names a column twice")
        # polars would pad a short row in silence. Counting commas clears a sound file without parsing it.
        if b'"' in data or data.count(b",") != data.count(b"\n") * (len(header) - 1):
            for fields in lines:
                if fields and len(fields) != len(header):
                    raise damaged(path, f"line {lines.line_num} has {len(fields)} fields, not {len(header)}")
    except UnicodeDecodeError as error:
        raise damaged(path, "it is not UTF-8 text") from error
    except csv.Error as error:
        raise damaged(path, f"line {lines.line_num}: {error}") from error
    return header


def _parse(data: bytes, file: RawFile, path: Path) -> pl.DataFrame:
    try:
        rows = pl.read_csv(data, columns=list(file.columns), schema_overrides=file.columns)
    except pl.exceptions.PolarsError as error:
        raise damaged(path, _unreadable_value(data, file) or str(error).splitlines()[0]) from error
    return rows.with_columns(pl.col(pl.String).replace("", None))


def _unreadable_value(data: bytes, file: RawFile) -> str | None:
    try:
        text = pl.read_csv(data, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    for name, dtype in file.columns.items():
        values = text[name]
        if dtype == pl.Boolean:
            is_good, wanted = values.str.to_lowercase().is_in(["true", "false"]), "true or false"
        else:
            is_good = values.cast(dtype, strict=False).is_not_null()
            wanted = "a whole number" if dtype == pl.Int64 else "a number"
        for index in (values.is_not_null() & ~is_good).arg_true().head(1):
            return f"line {index + 2}: {name} is {values[index][:40]!r}, not {wanted}"
    return None


def _faults(file: RawFile) -> Iterator[tuple[pl.Expr, str]]:
    for name in file.never_empty:
        yield pl.col(name).is_null(), f"{name} is empty"
    for name, dtype in file.columns.items():
        if dtype == pl.Float64:
            yield ~pl.col(name).is_finite(), f"{name} is not a finite number"
        if dtype.is_numeric() and name not in file.may_be_negative:
            yield pl.col(name) < 0, f"{name} is negative"
    for name, words in file.words.items():
        yield ~pl.col(name).is_in(words), f"{name} is none of {', '.join(words)}"
    if "low_ns" in file.columns:
        yield pl.col("high_ns") <= pl.col("low_ns"), "high_ns is not above low_ns"
    yield ~pl.struct(file.key).is_first_distinct(), f"an earlier row has the same {', '.join(file.key)}"
