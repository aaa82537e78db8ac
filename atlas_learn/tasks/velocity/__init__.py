"""The task of going where a velocity command steers, on feet or on wheels."""
