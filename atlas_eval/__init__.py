"""Judges a whole stack: scenarios, the pre-flight of a policy, and flight logs."""
