"""Assembles the nodes from options, for real processes or for a lockstep run."""
