"""Statistics: pure functions from frames to frames."""
