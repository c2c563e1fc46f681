//! Per-thread counters.
