extends: wheeled
latency: 0.01
actuators:
  large:
    peak_torque: 260.0
    no_load_speed: 21.5
    armature: 0.17
    friction: 2.994
    damping: 0.551
    load_friction: 0.05885
    torque_constant_ratio: 0.8499
    corner_ratio: 0.3498
    continuous_ratio: 0.35
    thermal_time: 90.0
  small:
    peak_torque: 74.98
    no_load_speed: 22.0
    armature: 0.0349
    friction: 0.7932
    damping: 0.1801
    load_friction: 0.04015
    torque_constant_ratio: 0.8981
    corner_ratio: 0.4514
    continuous_ratio: 0.3501
    thermal_time: 60.0
  finger:
    no_load_speed: 12.01
    armature: 0.003014
    friction: 0.01993
    damping: 0.01002
    load_friction: 0.0
    torque_constant_ratio: 1.004
    corner_ratio: 0.5935
    continuous_ratio: 0.3984
    thermal_time: 40.39
