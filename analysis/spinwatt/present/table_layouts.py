"""Which columns each table shows. Its CSV has the rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    title: str
    names: tuple[str, ...]
    """The columns that name a row within its block."""
    main: tuple[str, ...]
    """The metrics that fit on a page or a terminal."""
    more: tuple[str, ...] = ()
    """Those that only the report has room for."""


LAYOUTS = {
    "generations": Layout(
        "Generations",
        ("group", "loop"),
        ("cycles_per_call", "latency_p50_ns", "net_watts_per_waiter", "best_loop"),
        (
            "published_cycles",
            "ns_per_call",
            "latency_p99_ns",
            "best_net_watts_per_waiter",
            "best_latency_p99_ns",
        ),
    ),
    "wake": Layout(
        "Wakeup latency and cost",
        ("loop",),
        ("latency_p50_ns", "latency_p99_ns", "waiter_cpu_share", "net_watts_per_waiter", "joules_per_wakeup"),
        ("latency_p999_ns", "waker_ns_per_wakeup"),
    ),
    "break_even": Layout("Break-even rates", ("loop_a", "loop_b"), ("rate_hz",)),
    "cost": Layout(
        "The cost of one wait step",
        ("loop",),
        ("ns_per_call", "cycles_per_call", "published_cycles", "overshoot_ns", "joules_per_call"),
        ("ticks_per_call", "net_watts"),
    ),
    "neighbor": Layout(
        "What a waiter costs its neighbor",
        ("loop",),
        ("slowdown_ratio", "waiter_cpu_share", "joules_per_task", "yield_mean_ns"),
        ("yield_min_ns", "yield_max_ns"),
    ),
    "storm": Layout(
        "A storm of yields",
        ("loop", "threads"),
        ("calls_per_s", "throughput_kept", "cpus_busy", "package_watts"),
        ("migrations_per_s",),
    ),
    "pool": Layout(
        "A thread pool's back-off",
        ("loop", "threads"),
        ("tasks_per_s", "cpus_busy", "package_watts", "joules_per_task"),
    ),
    "idle": Layout("The idle host", ("meter",), ("package_watts", "dram_watts")),
}
