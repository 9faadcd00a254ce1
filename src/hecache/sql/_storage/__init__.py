"""Encrypted tables inside a database server: their layout, and how they are read and written."""
