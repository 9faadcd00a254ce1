"""Schemes, keys, the default key and the encryptor."""
