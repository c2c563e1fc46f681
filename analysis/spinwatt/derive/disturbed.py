"""Which windows count: each one's last try, unless it was disturbed and its cell can do without it."""

import polars as pl

from spinwatt.model.flags import DISTURBED, NOISY, Flags, has_flag, joined_flags
from spinwatt.model.run import Run

SAME_IN_EVERY_ROUND = ("experiment", "block", "kind", "loop", "governor", "idle_latency_us", "awake_cpus")
_DURATION_S = pl.col("duration_s")


def judged_windows(run: Run, strict: bool) -> pl.DataFrame:
    """The last tries, of cells and baselines alike. `dropped` marks those that no metric may use."""
    windows = run.last_tries
    if run.manifest["format_version"] == 1:
        windows = windows.with_columns(_flags_that_format_1_lacks(run))
    is_disturbed = has_flag(*DISTURBED)
    # Where most rounds were disturbed, the few others would only be the lucky ones.
    can_be_spared = is_disturbed & (is_disturbed.mean().over(SAME_IN_EVERY_ROUND) < 0.5)
    dropped = can_be_spared | has_flag(Flags.load_stopped_early, *(NOISY if strict else ()))
    return windows.with_columns(dropped=dropped, noisy=has_flag(*NOISY))


def dated_energy(run: Run) -> pl.DataFrame:
    """energy.csv, without the joules that cannot be dated. From format 2 the collector leaves those empty."""
    if run.manifest["format_version"] > 1:
        return run.energy
    window_s = pl.col("window_s")
    # A meter's edges lie a few milliseconds outside its window, unless the rig was stopped at one.
    is_undated = _DURATION_S - window_s > pl.max_horizontal(0.025, window_s / 10)
    readings = run.energy.join(run.windows.select("window_id", window_s=_DURATION_S), on="window_id")
    return readings.with_columns(
        joined_flags("flags", Flags.meter_undated.where(is_undated)),
        joules=pl.when(~is_undated.fill_null(False)).then("joules"),
    ).drop("window_s")


def _flags_that_format_1_lacks(run: Run) -> pl.Expr:
    def is_among(rows: pl.DataFrame) -> pl.Expr:
        return pl.col("window_id").is_in(rows["window_id"].implode())

    over_quota = run.conditions.filter(pl.col("value") > 0, quantity="quota_throttle_events")
    undated = dated_energy(run).filter(has_flag(Flags.meter_undated), domain="package")
    # A long sleep or an overloaded waker lengthens a cell's window in every round, and a stall in one.
    usual_s = _DURATION_S.quantile(0.5, "lower").over(SAME_IN_EVERY_ROUND)
    return joined_flags(
        "flags",
        Flags.quota_throttled.where(is_among(over_quota)),
        Flags.meter_undated.where(is_among(undated)),
        Flags.stalled.where(_DURATION_S - usual_s > pl.max_horizontal(0.1, usual_s / 2)),
    )
