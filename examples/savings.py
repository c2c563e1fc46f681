"""For each rate, what the cheapest loop with a p99 under 20 us saves over `pause`.

Usage: python savings.py RUN FIGURE.pdf
"""

import sys

import polars as pl
import spinwatt

run, figure_path = sys.argv[1:]
results = spinwatt.load(run)
if not results.has_energy:
    sys.exit(f"{run} has no energy")

wake = results.tables["wake"].rename({"net_watts_per_waiter": "watts"})
pause = wake.filter(pl.col("loop").is_in(["pause", "isb"])).select("rate_hz", pause_watts="watts")
savings = (
    wake.filter(pl.col("latency_p99_ns") < 20_000)
    .sort("watts", nulls_last=True)
    .unique("rate_hz", keep="first")
    .join(pause, on="rate_hz")
    .select("rate_hz", "loop", "flags", saved_watts=(pl.col("pause_watts") - pl.col("watts")).round(2))
    .sort("rate_hz")
)
print(savings)

figure = results.figures(columns=1)["joules_per_wakeup"]
figure.axes[0].axvline(10_000, color="grey", linestyle=":")  # your service's rate
figure.savefig(figure_path)
