"""Reads one raw CSV file into typed columns, and names the line of any fault."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from spinwatt.model.errors import BadInput
from spinwatt.model.experiment import Raw
from spinwatt.run.schema import RawFile

LINE = "line"


def read_raw_file(
    path: Path, file: RawFile, version: int, committed: pl.Series | None = None
) -> pl.DataFrame:
    """Rows of windows outside `committed`, and a last line without its newline, are left out."""
    data = _whole_lines(path)
    header = _checked_header(data, file, path)

    def demand(columns: list[Raw]) -> None:
        for name in (
            each.name for each in columns if each.since_format <= version and each.name not in header
        ):
            raise damaged(path, f"it has no column {name}")

    demand(file.columns)
    schema = {name: each.dtype for name, each in file.schema.items()}
    rows = _parse(data, {name: schema[name] for name in header if name in schema}, path)
    for experiment, columns in file.of_experiments.items():
        if experiment in rows["experiment"]:
            demand(columns)
    rows = rows.with_columns(pl.lit(None, schema[name]).alias(name) for name in schema if name not in header)
    rows = rows.with_row_index(LINE, offset=2).filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    if committed is not None:
        rows = rows.filter(pl.col("window_id").is_in(committed.implode()).fill_null(True))
    if found := first_fault(rows, LINE, _faults(file)):
        raise damaged(path, "line {}: {}".format(*found))
    return rows.drop(LINE)


def first_fault(
    rows: pl.DataFrame, place: str, faults: Iterable[tuple[pl.Expr, str]]
) -> tuple[int, str] | None:
    """The first of `faults` that any row has, with that row's `place`."""
    tests, texts = zip(*faults, strict=True)
    places = rows.select(pl.col(place).filter(test).first().alias(str(at)) for at, test in enumerate(tests))
    return next(((at, text) for at, text in zip(places.row(0), texts, strict=True) if at is not None), None)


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
        if not file.schema.keys() & header:
            raise damaged(path, "line 1 is not the header that spinwatt writes, with commas between names")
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


def _parse(data: bytes, schema: dict[str, type[pl.DataType]], path: Path) -> pl.DataFrame:
    try:
        rows = pl.read_csv(data, columns=list(schema), schema_overrides=schema)
    except pl.exceptions.PolarsError as error:
        raise damaged(path, _unreadable_value(data, schema) or str(error).splitlines()[0]) from error
    return rows.with_columns(pl.col(pl.String).replace("", None))


def _unreadable_value(data: bytes, schema: dict[str, type[pl.DataType]]) -> str | None:
    try:
        text = pl.read_csv(data, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    for name, dtype in schema.items():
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
    for name, dtype, may_be_negative, _ in file.schema.values():
        if dtype == pl.Float64:
            yield ~pl.col(name).is_finite(), f"{name} is not a finite number"
        if dtype.is_numeric() and not may_be_negative:
            yield pl.col(name) < 0, f"{name} is negative"
    for name, words in file.words.items():
        yield ~pl.col(name).is_in(words), f"{name} is none of {', '.join(words)}"
    if "low_ns" in file.schema:
        yield pl.col("high_ns") <= pl.col("low_ns"), "high_ns is not above low_ns"
    yield ~pl.struct(file.key).is_first_distinct(), f"an earlier row has the same {', '.join(file.key)}"
