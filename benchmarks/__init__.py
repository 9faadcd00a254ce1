"""Timings of hecache against its peers. `python -m benchmarks --help` lists the suites."""
