"""From a run's raw frames to the parts of any experiment's table, and to what weakens it."""
