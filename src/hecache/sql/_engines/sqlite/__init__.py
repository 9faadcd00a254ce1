"""SQLite, inside this process."""
