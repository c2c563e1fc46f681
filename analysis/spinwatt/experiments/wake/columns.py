"""The derived columns and the flags of `wake`."""

from dataclasses import replace
from functools import partial

from spinwatt.model.columns import Column, Metric, total
from spinwatt.model.flags import DOCTOR, Flag, Flags

_latency = partial(Metric, geometric=True)


class WakeColumns:
    loop_family = Column("Loop family", "loop")
    budget_ns = Column("Spin budget", "ns")
    budget_checks = Column("Spin budget", "checks")
    achieved_rate_hz = Metric("Achieved rate", "Hz", since_format=2)
    wakeups = Column("Wakeups", pool=total)
    coalesced = Column("Coalesced", pool=total)
    latency_p50_ns = _latency("Median latency", "ns")
    latency_p90_ns = _latency("p90 latency", "ns", since_format=2)
    latency_p99_ns = _latency("p99 latency", "ns")
    latency_p999_ns = _latency("p99.9 latency", "ns")
    waker_ns_per_wakeup = Metric("Waker time per wakeup", "ns")
    waker_late_p99_ns = _latency("p99 waker lateness", "ns")
    net_watts_per_waiter = Metric("Net power per waiter", "W", no_effect=0, doubt=Flags.unresolved)
    joules_per_wakeup = Metric("Energy per wakeup", "J", no_effect=0)
    gross_joules_per_wakeup = Metric("Gross energy per wakeup", "J", gross=True)
    context_switches_per_wakeup = Metric("Context switches per wakeup")
    cycles_per_wakeup = Metric("Cycles per wakeup", "cycles")
    instructions_per_wakeup = Metric("Instructions per wakeup")
    pareto = Column("On the p99 front")
    pareto_p50 = Column("On the median front")
    # latency_tails and break_even
    quantile = Column("Quantile")
    latency_ns = _latency("Latency", "ns")
    loop_a = Column("Cheaper below", "loop")
    loop_b = Column("Cheaper above", "loop")
    rate_below_hz = Column("Measured below", "Hz")
    rate_above_hz = Column("Measured above", "Hz")
    ranked_by = Column("Ranked by")


class WakeFlags:
    load_not_carried = Flag(
        "The waker did not deliver the rate, so the cost is that of a smaller load and wins nothing.",
        "Use a lower --rate, fewer --waiters or more --cpus.",
        after=Flags.firmware_stall,
    )
    waker_behind = Flag(
        "The waker could not keep to its schedule.",
        "Use a lower --rate or fewer --waiters.",
        after=Flags.firmware_stall,
    )
    waker_overloaded = Flag(
        "A waker had under 5 us a signal, so loops that block may have got a smaller load.",
        "Use a lower --rate, fewer --waiters or more --cpus.",
        after=Flags.firmware_stall,
    )
    mostly_coalesced = Flag(
        "Most signals piled up behind another, so the waiter woke far less often than it was signalled.",
        after=Flags.load_stopped_early,
    )
    trace_spread = Flag(
        "The trace's times were too coarse for its gaps, so the bursts within each step are made up.",
        "Log finer times.",
        after=Flags.firmware_stall,
    )
    unsynchronised_clock = Flag(
        "The CPUs' clocks may disagree, so latency is left out.", DOCTOR, after=Flags.load_stopped_early
    )
    negative_latency = replace(
        unsynchronised_clock,
        meaning="A wakeup was stamped before its signal, so the window's latency is left out.",
    )
    few_samples = Flag(
        "There are too few latencies for a p99.",
        "Use more --rounds or a longer --window.",
        after=Flags.all_dropped,
    )
    below_clock_resolution = Flag(
        "The latency may be shorter than one step of the clock.", after=Flags.all_dropped
    )


SPOILS_LATENCY = (WakeFlags.unsynchronised_clock, WakeFlags.negative_latency)
