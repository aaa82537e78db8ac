"""The velocity task: following a velocity and height command, on feet or on wheels."""
