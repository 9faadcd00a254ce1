"""TPC-H in SQL, for the benchmarks and the tests: its queries, its files and its answers."""
