"""INSERT, UPDATE, DELETE and DROP TABLE on a database's encrypted tables."""
