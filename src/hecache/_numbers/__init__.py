"""Exact numbers in the clear: their types, scales and rounding."""
