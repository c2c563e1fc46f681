"""Runs `spinwatt import` and parses what it prints."""

import csv
import io
from typing import NamedTuple

from support.command import Spinwatt


class Row(NamedTuple):
    interval: int
    duration_s: float | None
    domain: str
    joules: float | None
    watts: float | None
    flags: str = ""


def parse_rows(text):
    def number(cell):
        return float(cell) if cell else None

    header, *rows = csv.reader(io.StringIO(text))
    assert header == list(Row._fields)
    return [Row(int(n), number(s), domain, number(j), number(w), flags) for n, s, domain, j, w, flags in rows]


def import_file(path, *options):
    return parse_rows(Spinwatt()("import", path, *options).stdout)


def import_text(log, *options):
    return parse_rows(Spinwatt()("import", "-", *options, input=log).stdout)


def refusal(log, *options):
    return Spinwatt()("import", "-", *options, input=log, status=2).stderr
