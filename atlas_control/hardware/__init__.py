"""The hardware node and its drivers. The names here are public API, for drivers of your own."""

from atlas_control.hardware.driver import Driver, Inertial, Reading

__all__ = ["Driver", "Inertial", "Reading"]
