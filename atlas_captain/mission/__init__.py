"""Missions: a file of steps, checked whole and then carried out."""
