"""The fridges that this task trains on."""

from atlas_sim.loads import read_load

_FILE = read_load("fridge")
FRIDGE = _FILE.narrow or _FILE.box
SIZE_ERROR, CENTRE_SHIFT, BEHIND = FRIDGE.size_error, FRIDGE.centre_shift, -_FILE.position[0]
