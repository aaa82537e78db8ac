"""The controller node, which alone commands actuators, and the hardware node."""
