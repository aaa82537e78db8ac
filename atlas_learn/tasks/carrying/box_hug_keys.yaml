# Hugging a box that stands on a table. Played backwards, it puts the box on one.
#
# The robot squats until its chest is level with the box, takes it between its arms, draws it in
# and stands up, leaning back.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: 0.37, z: 1.06}}
  - {time: 0.1}
  - time: 1.2  # open arms, which rise past the sides of the table
    base: {x: 0.01, y: 0, z: 0.93, pitch: 0, yaw: 0}
    joints:
      "*_shoulder_pitch": -0.4
      left_shoulder_roll: 0.45
      right_shoulder_roll: -0.45
      "*_elbow": -1.2
      "*_wrist_pitch": 0.3  # the hands keep clear
      "*_finger_*": 0
  - time: 2.2  # down
    base: {x: -0.150, y: 0, z: 0.768, pitch: 0.91, yaw: 0}
    joints:
      "*_hip_pitch": -1.83
      "*_knee": 1.23
      "*_ankle_pitch": -0.31
      waist_pitch: -0.70
      "*_shoulder_pitch": -1.19
      "*_elbow": -0.54
  - time: 2.8  # the arms touch it
    base: {x: -0.150, y: 0, z: 0.768, pitch: 0.91, yaw: 0}
    joints:  # the soft yaw joints turn the forearms in, or only the upper arms would touch
      {left_shoulder_roll: 0.03, right_shoulder_roll: -0.03, left_shoulder_yaw: -0.3, right_shoulder_yaw: 0.3}
  - time: 3.2  # they have it
    base: {x: -0.150, y: 0, z: 0.768, pitch: 0.91, yaw: 0}
    object: {held_by: left_forearm}
  - time: 4.2  # off the table, and against the chest
    base: {x: -0.166, y: 0, z: 0.812, pitch: 0.75, yaw: 0}
    joints:
      "*_hip_pitch": -1.59
      "*_knee": 1.07
      "*_ankle_pitch": -0.23
      waist_pitch: -0.76
      "*_shoulder_pitch": -0.82
      "*_elbow": -0.74
  - time: 5.6  # standing
    base: {x: -0.075, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.46
      "*_knee": 0.74
      "*_ankle_pitch": -0.27
      waist_pitch: -0.21
      "*_shoulder_pitch": -0.71
      "*_elbow": -0.80
  - time: 6.8  # on the way down, this is the time to stop walking
    base: {x: -0.075, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
