"""INSERT, UPDATE, DELETE, CREATE, ALTER and DROP on a database's encrypted tables."""
