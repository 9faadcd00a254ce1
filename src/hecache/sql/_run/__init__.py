"""Running a plan: the engine's statements, and then what the client computes from their rows."""
