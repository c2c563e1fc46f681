"""Turns a `Chart` into a matplotlib figure. Nothing here knows the experiments or their columns."""
