"""The claims of the classic studies of waiting, scored on a run's tables."""
