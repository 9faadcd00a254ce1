"""The demonstrations behind `hecache.reproduce.leaks`. Each makes its own keys and data."""
