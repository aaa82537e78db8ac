# The wheeled robot with motors that are not what its file says, to try `atlas identify` on.
# They are weaker, above all at speed, and have more friction, armature and delay.
extends: wheeled
latency: 0.01
actuators:
  large:
    peak_torque: 260
    no_load_speed: 21.5
    corner_ratio: 0.35
    torque_constant_ratio: 0.85
    armature: 0.17
    friction: 3.0
    damping: 0.55
    load_friction: 0.06
    continuous_ratio: 0.35
    thermal_time: 90
  small:
    peak_torque: 75
    no_load_speed: 22
    corner_ratio: 0.45
    torque_constant_ratio: 0.9
    armature: 0.035
    friction: 0.8
    damping: 0.18
    load_friction: 0.04
    continuous_ratio: 0.35
    thermal_time: 60
