"""Flags: what each means, what to do about it, and how a table carries them."""

from dataclasses import dataclass

import polars as pl

from spinwatt.model.words import Row

FLAGS: dict[str, "Flag"] = {}
"""Every flag that has been declared, by name."""


@dataclass(eq=False)
class Flag:
    """It is declared in the body of a class, and takes its name from there."""

    meaning: str
    remedy: str | None = None
    weakens: bool = True
    """False for a flag that only explains, or whose weakness is stated in other words."""
    after: "Flag | None" = None
    """Weaknesses are listed gravest first. An experiment's flag comes last, or else after this shared one."""

    def __set_name__(self, _owner: type, name: str) -> None:
        self.name = name
        FLAGS[name] = self

    def where(self, condition: pl.Expr | bool) -> pl.Expr:
        """The flag in the rows that meet `condition`, for `joined_flags`."""
        return pl.when(condition).then(pl.lit(self.name))

    def is_on(self, row: Row) -> bool:
        return self.name in flags_of(row)


_QUIET = "Measure on a quiet host, or analyse with --strict."
DOCTOR = "Run spinwatt doctor."


class Flags:
    """Those that any experiment can have, the gravest first."""

    # Noise
    steal = Flag("The hypervisor took time from the CPUs in use.", _QUIET)
    foreign_load = Flag("Other programs were busy on the host.", _QUIET)
    stalled = Flag("spinwatt itself was stopped or held up.", _QUIET)
    meter_undated = Flag("An edge of the meter came too late to be dated, so the energy is empty.", _QUIET)
    quota_throttled = Flag("The control group's CPU quota stopped the load.", "Measure without a CPU quota.")
    throttled = Flag("The CPU or the control group was throttled.", _QUIET)
    power_capped = Flag("The package ran at its power limit, which hides differences between loops.", _QUIET)
    firmware_stall = Flag("The firmware stalled the CPUs (an SMI), which can lengthen the latency's tail.")
    # The load
    smt_sibling = Flag("A waiter shared its core with another thread of the rig.", "Allow more cores.")
    waiter_on_meter_cpu = Flag(
        "A waiter ran on the CPU that each read of the meter interrupts.", "Choose other --cpus."
    )
    does_not_wait = Flag("This host offers the loop's instruction, but it returns at once.")
    oversubscribed = Flag("There were more threads than CPUs.", weakens=False)
    spread_by_rig = Flag(
        "The kernel balances nothing on isolated CPUs, so spinwatt pinned the unpinned threads.",
        "Choose --cpus that are not isolated.",
    )
    load_stopped_early = Flag(
        "The threads reached their own deadline before the window closed, so it is left out."
    )
    # The meter
    simulated = Flag("The energy comes from a model, not from a meter.", weakens=False)
    meter_read_failed = Flag("A read of the meter failed.", DOCTOR)
    meter_frozen = Flag("The meter's counter did not move.", DOCTOR)
    meter_reset = Flag("The meter's counter fell by more than a wrap explains.", DOCTOR)
    meter_unknown_wrap = Flag(
        "The meter's counter fell, or may have wrapped unseen, by an unknown amount.", DOCTOR
    )
    meter_impossible = Flag("The meter gave a power that no such domain can draw.", DOCTOR)
    meter_late_edge = Flag(
        "No update of the meter came in time to align an edge, so the energy is less exact."
    )
    meter_slow = Flag("The meter updated only a few times in the window.", "Use a longer --window.")
    partial = Flag("The meter covers only a part of the domain.")
    named_sensor = Flag("The package's energy is that of a sensor that the user named.")
    # The counters
    multiplexed = Flag("A counter ran for only a part of the window, and is scaled up.")
    not_permitted = Flag("This user may not open some perf events, so their values are empty.", weakens=False)
    counters_off = Flag("The hardware counters were turned off, so their values are empty.", weakens=False)
    not_supported = Flag("The host has no such perf event, so its value is empty.")
    not_counted = Flag("The perf event never got a counter, so its value is empty.")
    open_failed = Flag("The perf event could not be opened for another reason, so its value is empty.")
    read_failed = Flag("The counter could not be read, so its value is empty.")
    # The analysis
    meter_fault = Flag("A window lacks a socket's package energy, and is left out of power.", DOCTOR)
    socket_unmetered = Flag(
        "A socket has no working package counter, so the power is not that of the whole host.", DOCTOR
    )
    no_baseline = Flag("A round has no usable control or idle window, and is left out of net values.")
    socket_asleep_in_control = Flag(
        "The control left a waiter's socket asleep, so net power can include waking that whole package.",
        "Measure again, with a CPU to spare on that socket.",
    )
    unresolved = Flag(
        "The interval of the net power holds zero, or there is none.",
        "Use more --rounds or, in wake, more --waiters.",
    )
    below_baseline = Flag(
        "The cell drew measurably less power than its baseline, which waiting rarely explains.",
        "Look for other load, a power cap, or a waker that the loop holds up.",
    )
    differs_from_published = Flag(
        "The cycles of one pause are off the published figure for this CPU id by more than a factor of two. "
        "A hypervisor can report another CPU's id or change what pause does; microcode, a busy SMT sibling "
        "or cycles estimated without a PMU can also cause it.",
        "Measure on bare metal before you name the generation.",
    )
    one_round = Flag("One round gives no intervals.", "Measure with more --rounds.")
    all_dropped = Flag(
        "Every window of the cell was dropped, so it has no values.", "Measure again on a quiet host."
    )
    # Comparisons
    settings_differ = Flag("The reference's cell had other settings, such as another waker or governor.")
    sockets_differ = Flag("The pooled runs summed different sockets, so only net power is given.")
    meter_differs = Flag("The reference has another meter. Simulated and measured energy have no ratio.")


DISTURBED = (Flags.steal, Flags.foreign_load, Flags.stalled, Flags.meter_undated, Flags.quota_throttled)
"""What comes from outside the load, and so may be gone when the window is measured again."""
NOISY = (*DISTURBED, Flags.throttled, Flags.power_capped)


def flags_of(row: Row) -> list[str]:
    """The names in a row's `flags`. A newer collector may have raised one that is not declared."""
    return [name for name in (row.get("flags") or "").split(";") if name]


def has_flag(*flags: Flag) -> pl.Expr:
    """Whether the `flags` column holds any of these."""
    return pl.col("flags").fill_null("").str.contains(_any_of(flags))


def joined_flags(*flags: pl.Expr | str) -> pl.Expr:
    """One `flags` column, sorted and without repeats, from columns that each hold some."""
    names = pl.concat_str(flags, separator=";", ignore_nulls=True).str.extract_all("[^;]+")
    return names.list.unique().list.sort().list.join(";").alias("flags")


def all_flags(column: pl.Expr) -> pl.Expr:
    """In an aggregation: the flags of every row, for `joined_flags` to tidy."""
    return column.drop_nulls().unique().str.join(";")


def only_flags(*flags: Flag) -> pl.Expr:
    return joined_flags(*(flag.where(has_flag(flag)) for flag in flags))


def without_flags(*flags: Flag) -> pl.Expr:
    return joined_flags(pl.col("flags").str.replace_all(_any_of(flags), ""))


def _any_of(flags: tuple[Flag, ...]) -> str:
    return rf"\b({'|'.join(flag.name for flag in flags)})\b"
