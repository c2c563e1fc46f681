"""The declaration of `program`, its figure and its methods text."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from spinwatt.derive.selection import filled
from spinwatt.experiments.program.columns import ProgramFlags
from spinwatt.experiments.program.findings import program_findings, yardsticks
from spinwatt.experiments.program.table import RATIO_COLUMNS, program_table
from spinwatt.model.chart import Chart, PlotPanel
from spinwatt.model.columns import Key
from spinwatt.model.experiment import Experiment, Layout, Methods, Raw, Tables, Yardsticks
from spinwatt.model.run import Run
from spinwatt.present.charts import parts

_GROSS = "Energy and energy per unit include the host's idle power. Net values are less that power."
_NET_OF = {"joules": "net_joules", "joules_per_unit": "net_joules_per_unit"}
_SHOWN = ("wall_s", "cpus_busy", "package_watts", "joules", "units_per_s", "joules_per_unit")
_MORE = (
    *("wall_s_ratio", "joules_ratio", "joules_per_unit_ratio"),
    *("net_watts", "net_joules", "cpu_s", "cpu_s_per_unit", "context_switches"),
)


class Program(Experiment):
    name, role, baseline, subject = "program", "worker", "idle", "variant"
    window_ns = Key("Service window", "ns", dtype=pl.Int64, positive=True, phrase="a service over {}")
    chooses_core_type = log_scale = False
    has_gross_energy = True
    raw = (
        Raw("variant", pl.String),
        *(Raw(name, pl.Float64) for name in ("wall_s", "cpu_s", "units", "supervisor_cpu_s")),
        Raw("program_switches"),
    )
    needed = ("wall_s", "cpu_s")
    spoilers = (ProgramFlags.timed_out,)

    layouts = (Layout(name, "A program under each variant", _SHOWN, _MORE, ("variant",)),)
    compared = ("wall_s", "joules", "cpus_busy", "package_watts", "units_per_s", "joules_per_unit")

    def tables(self, run: Run, windows: pl.DataFrame) -> Tables:
        return {self.name: program_table(self, run, windows)}

    def charts(self, tables: Tables) -> Iterator[Chart]:
        for part in parts.figure_parts(self, tables[self.name]):
            cost, pace = yardsticks(part.frame)
            if pace:
                rows = part.frame.sort(cost, nulls_last=True).iter_rows(named=True)
                points = [point for row in rows if (point := parts.point(row, pace, cost))]
                # Variants differ by tenths, which axes from zero would press into a corner.
                x, y = (replace(parts.axis(name), reference=part.frame[name][0]) for name in (pace, cost))
                panel = PlotPanel("", x, y, points, [], labelled=True)
                text = (
                    f"Each point is a variant. Down and {'left' if pace == 'wall_s' else 'right'} is better."
                )
                text += " The rules cross at the first variant." * (None not in (x.reference, y.reference))
                yield parts.chart(self, part, self.name, self.layouts[0].title, [panel], [cost, pace], text)
            else:
                shown = list(dict.fromkeys([cost, "cpus_busy"]))
                panels = [parts.loops_panel(part.frame, "", each, log=False) for each in shown]
                text = "What the service uses under each variant."
                yield parts.chart(
                    self, part, self.name, self.layouts[0].title, panels, shown, text, across=(1, 2)
                )

    def findings(self, rows: pl.DataFrame, tables: Tables) -> Iterator[str]:
        return program_findings(rows)

    def methods(self, run: Run, table: pl.DataFrame) -> Methods:
        plan = run.manifest["plan"]
        command = shlex.join(map(str, plan.get("command", ["a program"])))
        procedure = f"the command {command} ran from its start to its exit"
        if filled(table, ["window_ns"]):
            procedure = f"the command {command} was started, left to settle, measured and stopped"
        return Methods(
            f"{procedure}, after one unrecorded run of each variant",
            threads="CPU time and context switches include those of all the command's descendants.",
            energy="A run's energy is the package power times its wall time, with the idle power in it.",
            statistics="Ratios to the first variant are paired by round, with Fieller's interval.",
        )

    def energy_caveats(self, rows: pl.DataFrame) -> list[str]:
        return [_GROSS] if filled(rows, ["joules"]) else []

    def after_pooling(self, table: pl.DataFrame) -> pl.DataFrame:
        """In a comparison a ratio is to the reference run, and not to the first variant."""
        return table.drop(RATIO_COLUMNS)

    def compared_in_figures(self, table: pl.DataFrame) -> list[str]:
        return [name for name in yardsticks(table) if name]

    def tuned_by(self, rows: pl.DataFrame) -> Yardsticks:
        cost, pace = yardsticks(rows)
        return Yardsticks(_NET_OF.get(cost, cost), pace)
