"""Encrypted columns in terms of NumPy alone: numbers in and out, the row map, and sums."""
