# Lifting a crate from the floor by way of the lap. Played backwards, it puts the crate down.
#
# The crate rises in front of the shins, and is rolled over the knees on to the thighs. It rests
# there while the torso comes upright, and then the legs lift it.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: 0.37, z: 0.23}}
  - {time: 0.1}
  - time: 0.8  # open arms
    base: {x: 0.01, y: 0, z: 0.93, pitch: 0, yaw: 0}
    joints:
      "*_shoulder_pitch": -0.1
      left_shoulder_roll: 0.25
      right_shoulder_roll: -0.25
      "*_elbow": -0.4
      "*_wrist_pitch": -0.07  # so that the end of the palm lines up with the forearm
      "*_finger_*": 0
      "*_finger_*_base": 0.2
  - time: 2.4  # down
    base: {x: -0.263, y: 0, z: 0.619, pitch: 1.29, yaw: 0}
    joints:
      "*_hip_pitch": -2.58
      "*_knee": 1.47
      "*_ankle_pitch": -0.17
      waist_pitch: -0.35
      "*_shoulder_pitch": -1.00
      "*_elbow": -0.50
  - time: 2.9  # the hands touch it
    base: {x: -0.263, y: 0, z: 0.619, pitch: 1.29, yaw: 0}
    joints: {"*_shoulder_roll": 0}
  - time: 3.3  # they have it
    base: {x: -0.263, y: 0, z: 0.619, pitch: 1.29, yaw: 0}
    object: {held_by: left_forearm}
  - time: 4.2  # off the floor
    base: {x: -0.301, y: 0, z: 0.616, pitch: 1.60, yaw: 0}
    joints:
      "*_hip_pitch": -2.86
      "*_knee": 1.33
      "*_ankle_pitch": -0.07
      waist_pitch: -0.94
      "*_shoulder_pitch": -0.80
      "*_elbow": -0.46
  - time: 5.2  # at the knees
    base: {x: -0.259, y: 0, z: 0.701, pitch: 1.21, yaw: 0}
    joints:
      "*_hip_pitch": -2.32
      "*_knee": 1.22
      "*_ankle_pitch": -0.12
      waist_pitch: -0.95
      "*_shoulder_pitch": -0.54
      "*_elbow": -0.63
  - time: 6.0  # over them
    base: {x: -0.140, y: 0, z: 0.709, pitch: 0.68, yaw: 0}
    joints:
      "*_hip_pitch": -1.74
      "*_knee": 1.50
      "*_ankle_pitch": -0.45
      waist_pitch: -0.95
      "*_shoulder_pitch": 0.11
      "*_elbow": -1.23
  - time: 6.8  # on the thighs
    base: {x: -0.066, y: 0, z: 0.597, pitch: 0.44, yaw: 0}
    joints:
      "*_hip_pitch": -1.61
      "*_knee": 1.94
      "*_ankle_pitch": -0.77
      waist_pitch: -0.95
      "*_shoulder_pitch": 0.45
      "*_elbow": -1.54
  - time: 7.8
    base: {x: -0.066, y: 0, z: 0.597, pitch: 0.44, yaw: 0}
  - time: 9.4  # standing
    base: {x: -0.100, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.49
      "*_knee": 0.72
      "*_ankle_pitch": -0.23
      waist_pitch: -0.16
      "*_shoulder_pitch": 0.07
      "*_elbow": -1.50
  - time: 10.0
    base: {x: -0.100, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
