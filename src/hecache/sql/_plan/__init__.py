"""The typed plan of a query: what the engine computes, and what is left for the client."""
