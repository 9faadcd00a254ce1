"""DuckDB, inside this process, on Parquet files and DataFrames."""
