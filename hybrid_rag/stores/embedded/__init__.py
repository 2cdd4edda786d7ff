"""The store that runs in the caller's process: SQLite as the truth, caches for search."""
