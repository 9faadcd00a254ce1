"""The experiments of the FAHE paper."""
