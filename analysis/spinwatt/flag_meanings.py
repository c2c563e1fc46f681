"""What each flag in a raw file or a table means, and what to do about it."""

from typing import NamedTuple


class Flag(NamedTuple):
    meaning: str
    remedy: str | None = None
    weakens: bool = True
    """False for a flag that only explains, or whose weakness is stated in other words."""


_QUIET = "Measure on a quiet host, or analyse with --strict."
_MORE_ROUNDS = "Measure with more --rounds."
_DOCTOR = "Run spinwatt doctor."

FLAGS = {
    # Noise
    "steal": Flag("The hypervisor took time from the CPUs in use.", _QUIET),
    "foreign_load": Flag("Other programs were busy on the host.", _QUIET),
    "throttled": Flag("The CPU or the control group was throttled.", _QUIET),
    "power_capped": Flag(
        "The package ran at its power limit, which hides differences between loops.", _QUIET
    ),
    "firmware_stall": Flag("The firmware stalled the CPUs (an SMI), which can lengthen the latency's tail."),
    # The load
    "waker_behind": Flag(
        "The waker could not keep to its schedule.", "Use a lower --rate or fewer --waiters."
    ),
    "waker_overloaded": Flag(
        "A waker had under 5 us a signal, so loops that block may have got a smaller load.",
        "Use a lower --rate, fewer --waiters or more --cpus.",
    ),
    "smt_sibling": Flag("A waiter shared its core with another thread of the rig.", "Allow more cores."),
    "waiter_on_meter_cpu": Flag(
        "A waiter ran on the CPU that each read of the meter interrupts.", "Choose other --cpus."
    ),
    "does_not_wait": Flag("This host offers the loop's instruction, but it returns at once."),
    "oversubscribed": Flag("There were more threads than CPUs.", weakens=False),
    "spread_by_rig": Flag(
        "The kernel balances nothing on isolated CPUs, so spinwatt pinned the unpinned threads.",
        "Choose --cpus that are not isolated.",
    ),
    "load_stopped_early": Flag(
        "The threads reached their own deadline before the window closed, so it is left out."
    ),
    "unsynchronised_clock": Flag("The CPUs' clocks may disagree, so latency is left out.", _DOCTOR),
    "negative_latency": Flag(
        "A wakeup was stamped before its signal, so the window's latency is left out.", _DOCTOR
    ),
    # The meter
    "simulated": Flag("The energy comes from a model, not from a meter.", weakens=False),
    "meter_read_failed": Flag("A read of the meter failed.", _DOCTOR),
    "meter_frozen": Flag("The meter's counter did not move.", _DOCTOR),
    "meter_reset": Flag("The meter's counter fell by more than a wrap explains.", _DOCTOR),
    "meter_unknown_wrap": Flag(
        "The meter's counter fell, or may have wrapped unseen, by an unknown amount.", _DOCTOR
    ),
    "meter_impossible": Flag("The meter gave a power that no such domain can draw.", _DOCTOR),
    "meter_late_edge": Flag(
        "No update of the meter came in time to align an edge, so the energy is less exact."
    ),
    "meter_slow": Flag("The meter updated only a few times in the window.", "Use a longer --window."),
    "partial": Flag("The meter covers only a part of the domain."),
    "named_sensor": Flag("The package's energy is that of a sensor that the user named."),
    # The counters
    "multiplexed": Flag("A counter ran for only a part of the window, and is scaled up."),
    "not_permitted": Flag(
        "This user may not open some perf events, so their values are empty.", weakens=False
    ),
    "counters_off": Flag("The hardware counters were turned off, so their values are empty.", weakens=False),
    "not_supported": Flag("The host has no such perf event, so its value is empty."),
    "not_counted": Flag("The perf event never got a counter, so its value is empty."),
    "open_failed": Flag("The perf event could not be opened for another reason, so its value is empty."),
    "read_failed": Flag("The counter could not be read, so its value is empty."),
    # The analysis
    "meter_fault": Flag("A window lacks a socket's package energy, and is left out of power.", _DOCTOR),
    "socket_unmetered": Flag(
        "A socket has no working package counter, so the power is not that of the whole host.", _DOCTOR
    ),
    "no_baseline": Flag("A round has no usable control or idle window, and is left out of net values."),
    "socket_asleep_in_control": Flag(
        "The control left a waiter's socket asleep, so net power can include waking that whole package.",
        "Measure again, with a CPU to spare on that socket.",
    ),
    "unresolved": Flag(
        "The interval of the net power holds zero, or there is none.", "Use more --rounds or --waiters."
    ),
    "below_baseline": Flag(
        "The cell drew measurably less power than its baseline, which waiting rarely explains.",
        "Look for other load, a power cap, or a waker that the loop holds up.",
    ),
    "time_unresolved": Flag(
        "The time of a step cannot be told from that of the loop around it.", weakens=False
    ),
    "slowdown_unresolved": Flag("The interval of the slowdown holds 1, or there is none.", weakens=False),
    "timer_unresolved": Flag("The interval of the throughput kept holds 1, or there is none.", weakens=False),
    "no_progress": Flag("No task was finished, so nothing can be given per task."),
    "one_round": Flag("One round gives no intervals.", _MORE_ROUNDS),
    "all_dropped": Flag(
        "Every window of the cell was dropped, so it has no values.", "Measure again on a quiet host."
    ),
    "few_samples": Flag("There are too few latencies for a p99.", "Use more --rounds or a longer --window."),
    "below_clock_resolution": Flag("The latency may be shorter than one step of the clock."),
    "cycles_from_chain": Flag(
        "Cycles are CPU time at the clock rate of a dependent chain, not a count of the PMU."
    ),
    # Comparisons
    "settings_differ": Flag("The reference's cell had other settings, such as another waker or governor."),
    "sockets_differ": Flag("The pooled runs summed different sockets, so only net power is given."),
    "meter_differs": Flag("The reference has another meter. Simulated and measured energy have no ratio."),
}
