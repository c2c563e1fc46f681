"""Measures what waiting costs, in joules and in latency."""
