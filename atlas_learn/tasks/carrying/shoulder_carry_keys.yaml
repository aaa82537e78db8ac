# Taking a beam from a rack on to the right shoulder. Played backwards, it puts the beam back.
#
# The robot squats, and turns its torso to bring that shoulder under the beam. It stands up, steadies
# the beam with its right arm, and turns the torso back, so that the beam points where it will walk.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: 0.25, z: 1.45}}
  - {time: 0.1}
  - time: 1.4  # down
    base: {x: -0.048, y: 0, z: 0.749, pitch: 0.35, yaw: 0}
    joints:
      "*_hip_pitch": -1.21
      "*_knee": 1.49
      "*_ankle_pitch": -0.63
      waist_pitch: -0.35
      "*_shoulder_pitch": 0
      left_shoulder_roll: 0.25
      right_shoulder_roll: -0.25
      "*_elbow": -0.3
  - time: 3.2  # under it
    base: {x: -0.054, y: 0, z: 0.789, pitch: 0.87, yaw: 0}
    joints:
      "*_hip_pitch": -1.65
      "*_knee": 1.24
      "*_ankle_pitch": -0.46
      waist_pitch: -0.84
      waist_yaw: 1.5708
  - time: 3.8  # the shoulder has it
    base: {x: -0.054, y: 0, z: 0.817, pitch: 0.86, yaw: 0}
    joints:
      "*_hip_pitch": -1.58
      "*_knee": 1.13
      "*_ankle_pitch": -0.41
      waist_pitch: -0.83
    object: {held_by: torso}
  - time: 4.8  # off the rack, with the arm out
    base: {x: -0.062, y: 0, z: 0.850, pitch: 0.00, yaw: 0}
    joints:
      waist_pitch: 0
      right_shoulder_pitch: -1.0
      right_shoulder_roll: -0.5
      right_elbow: -0.9
  - time: 5.8  # the forearm leans on its outer side
    base: {x: -0.062, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.45
      "*_knee": 0.74
      "*_ankle_pitch": -0.29
      waist_pitch: -0.00
      right_shoulder_pitch: -1.45
      right_shoulder_roll: -0.2
      right_elbow: -1.65
  - time: 8.8  # turned back
    base: {x: -0.030, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.42
      "*_knee": 0.76
      "*_ankle_pitch": -0.34
      waist_pitch: -0.00
      waist_yaw: 0
  - time: 10.0  # on the way down, this is the time to stop walking
    base: {x: -0.030, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
