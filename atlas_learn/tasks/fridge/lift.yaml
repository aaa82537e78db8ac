# Taking a fridge from behind the feet. Played backwards, it sets the fridge down.
#
# With the torso turned right round, the knees bend away from the fridge and balance it. The pelvis
# tips far and the waist bends back, and the fridge is tipped towards the chest before it is lifted.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: -0.49, z: 0.325}}
  - {time: 0.1}
  - time: 1.8  # turned, with open arms
    base: {x: 0.01, y: 0, z: 0.93, pitch: 0, yaw: 0}
    joints:
      waist_yaw: 3.14159
      "*_shoulder_pitch": -0.1
      left_shoulder_roll: 0.4
      right_shoulder_roll: -0.4
      "*_elbow": -1.0
      "*_wrist_pitch": -0.07  # so that the end of the palm lines up with the forearm
      "*_finger_*": 0
      "*_finger_*_base": 0.2
  - time: 3.3  # down
    base: {x: 0.218, y: 0, z: 0.693, pitch: -1.25, yaw: 0}
    joints:
      "*_hip_pitch": 1.04
      "*_knee": 1.32
      "*_ankle_pitch": -1.10
      waist_pitch: 0.37
      "*_shoulder_pitch": -1.05
      "*_elbow": -0.59
  - time: 3.8  # the arms touch it
    base: {x: 0.218, y: 0, z: 0.693, pitch: -1.25, yaw: 0}
    joints: {"*_shoulder_roll": 0}
  - time: 4.1  # they have it
    base: {x: 0.218, y: 0, z: 0.693, pitch: -1.25, yaw: 0}
    object: {held_by: left_forearm}
  - time: 5.0  # slowly, since on the way down it may land at any time in here
    base: {x: 0.224, y: 0, z: 0.646, pitch: -1.34, yaw: 0}
    joints:
      "*_hip_pitch": 1.10
      "*_knee": 1.44
      "*_ankle_pitch": -1.20
      waist_pitch: 0.65
      "*_shoulder_pitch": -0.61
      "*_elbow": -1.04
  - time: 5.8  # tipped
    base: {x: 0.268, y: 0, z: 0.619, pitch: -1.56, yaw: 0}
    joints:
      "*_hip_pitch": 1.42
      "*_knee": 1.39
      "*_ankle_pitch": -1.25
      waist_pitch: 0.89
      "*_shoulder_pitch": -0.31
      "*_elbow": -1.53
  - time: 6.8  # off the floor
    base: {x: 0.216, y: 0, z: 0.634, pitch: -1.18, yaw: 0}
    joints:
      "*_hip_pitch": 0.90
      "*_knee": 1.53
      "*_ankle_pitch": -1.24
      waist_pitch: 0.89
      "*_shoulder_pitch": -0.24
      "*_elbow": -1.23
  - time: 7.6
    base: {x: 0.181, y: 0, z: 0.750, pitch: -0.78, yaw: 0}
    joints:
      "*_hip_pitch": 0.48
      "*_knee": 1.29
      "*_ankle_pitch": -1.00
      waist_pitch: 0.74
      "*_shoulder_pitch": -0.17
      "*_elbow": -1.01
  - time: 8.7  # standing
    base: {x: 0.117, y: 0, z: 0.930, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.17
      "*_knee": 0.63
      "*_ankle_pitch": -0.46
      waist_pitch: 0.24
      "*_shoulder_pitch": -0.43
      "*_elbow": -0.58
  - time: 10.0  # on the way down, this is the time to stop walking
    base: {x: 0.117, y: 0, z: 0.930, pitch: 0.00, yaw: 0}
