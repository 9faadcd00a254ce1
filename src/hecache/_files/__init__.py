"""The one place that reads users' CSV, TSV, xlsx and Parquet files, and writes CSV and xlsx."""

from hecache._files.reader import open_table
from hecache._files.sheet_writer import write_xlsx
from hecache._files.source import FileError, ReadOptions, Source
from hecache._files.writer import write_csv

__all__ = ["FileError", "ReadOptions", "Source", "open_table", "write_csv", "write_xlsx"]
