"""Differential inverse kinematics: the tasks, and the solver that trades them off."""
