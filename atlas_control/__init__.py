"""The controller node, the hardware node, and the plant's watchdog with its fallback."""
