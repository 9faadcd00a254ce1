"""What tests share. They never import one another."""
