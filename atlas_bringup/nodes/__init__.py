"""The process loop of each node, one to a file."""
