"""How the tables carry flags."""

import polars as pl

NOISY = ("steal", "foreign_load", "throttled", "power_capped")
INVALID = ("load_stopped_early",)
SPOILS_LATENCY = ("unsynchronised_clock", "negative_latency")


def has_flag(*names: str) -> pl.Expr:
    """Whether the `flags` column holds any of these."""
    return pl.col("flags").fill_null("").str.contains(f"(^|;)({'|'.join(names)})(;|$)")


def joined_flags(*flags: pl.Expr, **raised: pl.Expr) -> pl.Expr:
    """One `flags` column, sorted and without repeats, from joined flags and named conditions."""
    texts = [*flags, *(pl.when(condition).then(pl.lit(name)) for name, condition in raised.items())]
    names = pl.concat_str(texts, separator=";", ignore_nulls=True).str.extract_all("[^;]+")
    return names.list.unique().list.sort().list.join(";").alias("flags")


def all_flags(name: str = "flags") -> pl.Expr:
    """In an aggregation: the flags of every row, for `joined_flags` to tidy."""
    return pl.col(name).drop_nulls().unique().str.join(";")


def only_flags(*names: str) -> pl.Expr:
    """The `flags` column, cut down to these."""
    return joined_flags(**{name: has_flag(name) for name in names})
