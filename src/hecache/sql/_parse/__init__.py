"""From the text of a statement to a checked tree in which every name is resolved."""
