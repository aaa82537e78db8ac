"""Offline work: training policies and exporting them."""
