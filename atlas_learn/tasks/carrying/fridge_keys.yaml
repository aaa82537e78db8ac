# Taking a fridge from behind the feet. Played backwards, it sets the fridge down.
#
# With the torso turned right round, the knees bend away from the fridge and balance it. The fridge
# is tipped a little towards the chest, lifted, and carried on a torso that leans back.
# Each key has the robot and 27.5 kg over the middle of the feet, and leaves room for a tall fridge.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: -0.49, z: 0.3375}}
  - {time: 0.1}
  - time: 1.8  # turned, with open arms
    base: {x: 0.01, y: 0, z: 0.93, pitch: 0, yaw: 0}
    joints:
      waist_yaw: 3.14159
      "*_shoulder_pitch": -0.1
      left_shoulder_roll: 0.45
      right_shoulder_roll: -0.45
      "*_elbow": -1.0
      "*_wrist_pitch": -0.07  # so that the end of the palm lines up with the forearm
      "*_finger_*": 0
      "*_finger_*_base": 0.2
  - time: 3.3  # down
    base: {x: 0.212, y: 0, z: 0.622, pitch: -1.53, yaw: 0}
    joints:
      "*_hip_pitch": 1.26
      "*_knee": 1.49
      "*_ankle_pitch": -1.22
      waist_pitch: 0.95
      "*_shoulder_pitch": -0.97
      "*_elbow": -0.45
  - time: 3.9  # the arms touch it
    base: {x: 0.212, y: 0, z: 0.622, pitch: -1.53, yaw: 0}
    joints: {"*_shoulder_roll": 0}
  - time: 4.2  # they have it
    base: {x: 0.212, y: 0, z: 0.622, pitch: -1.53, yaw: 0}
    object: {held_by: left_forearm}
  - time: 5.0  # slowly, since on the way down it may land at any time in here
    base: {x: 0.244, y: 0, z: 0.630, pitch: -1.52, yaw: 0}
    joints:
      "*_hip_pitch": 1.33
      "*_knee": 1.41
      "*_ankle_pitch": -1.22
      waist_pitch: 0.95
      "*_shoulder_pitch": -0.86
      "*_elbow": -0.65
  - time: 5.8  # tipped
    base: {x: 0.281, y: 0, z: 0.634, pitch: -1.55, yaw: 0}
    joints:
      "*_hip_pitch": 1.44
      "*_knee": 1.32
      "*_ankle_pitch": -1.22
      waist_pitch: 0.95
      "*_shoulder_pitch": -0.60
      "*_elbow": -1.11
  - time: 6.6  # off the floor
    base: {x: 0.285, y: 0, z: 0.646, pitch: -1.37, yaw: 0}
    joints:
      "*_hip_pitch": 1.28
      "*_knee": 1.32
      "*_ankle_pitch": -1.22
      waist_pitch: 0.95
      "*_shoulder_pitch": -0.57
      "*_elbow": -1.03
  - time: 7.8
    base: {x: 0.179, y: 0, z: 0.790, pitch: -0.55, yaw: 0}
    joints:
      "*_hip_pitch": 0.27
      "*_knee": 1.19
      "*_ankle_pitch": -0.91
      waist_pitch: 0.58
      "*_shoulder_pitch": -0.52
      "*_elbow": -0.67
  - time: 8.9  # standing
    base: {x: 0.085, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
    joints:
      "*_hip_pitch": -0.26
      "*_knee": 0.73
      "*_ankle_pitch": -0.47
      waist_pitch: 0.32
      "*_shoulder_pitch": -0.39
      "*_elbow": -0.54
  - time: 10.0  # on the way down, this is the time to stop walking
    base: {x: 0.085, y: 0, z: 0.920, pitch: 0.00, yaw: 0}
