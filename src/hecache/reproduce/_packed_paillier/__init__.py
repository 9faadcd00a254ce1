"""The experiments of Ge and Zdonik's paper."""
