# The actuator types. The xacro model reads its effort and velocity limits from here too.
actuators:
  large:
    peak_torque: 320     # N·m
    no_load_speed: 24    # rad/s
    armature: 0.12       # kg·m²
    friction: 1.0        # N·m
    damping: 0.3         # N·m·s/rad
    thermal_time: 120    # s
  small:
    peak_torque: 90
    no_load_speed: 28
    armature: 0.025
    friction: 0.3
    damping: 0.1
    thermal_time: 80
  finger:
    peak_torque: 6
    no_load_speed: 12
    armature: 0.003
    friction: 0.02
    damping: 0.01
    thermal_time: 40
