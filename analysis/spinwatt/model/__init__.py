"""What every layer speaks of: columns, flags, experiments, charts, results and errors."""
