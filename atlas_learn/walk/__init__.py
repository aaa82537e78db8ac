"""The walking task."""
