"""A folder for each engine, with its dialect and types. Nothing else asks which engine runs."""
