"""The worker's processes: the fork parent, an attempt, and an attempt's ranks."""
