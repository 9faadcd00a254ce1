"""SQL on encrypted tables, in SQLite, MySQL and MariaDB."""
