"""The archive: each record's current subjects and recent past, kept as a Delta table."""
