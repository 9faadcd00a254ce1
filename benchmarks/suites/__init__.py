"""Each module here is a suite: a one-line docstring and `run(workload) -> Iterator[Row]`."""
