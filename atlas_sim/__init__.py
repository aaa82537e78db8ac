"""The simulated robot: MuJoCo plant, scenes, judges and the sim node."""
