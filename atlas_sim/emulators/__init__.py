"""Simulated robots that speak a real robot's protocol, to try a driver against."""
