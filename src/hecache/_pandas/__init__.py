"""Encrypted columns as pandas sees them: a dtype, an array, and the `.he` accessors."""
