"""Encrypted tables in Parquet files."""
