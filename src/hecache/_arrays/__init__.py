"""Encrypted NumPy arrays, and encrypted values as bytes."""
