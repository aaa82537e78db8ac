"""The elevation map, and what is asked of it: how fast, which way, and whether there is room."""
