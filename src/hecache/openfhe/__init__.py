"""Keys and ciphertexts exchanged with OpenFHE."""
