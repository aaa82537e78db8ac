"""Measuring motors: what to make them do, and what their logs then tell."""
