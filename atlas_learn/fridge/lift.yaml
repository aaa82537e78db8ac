# Taking a fridge from behind the feet. Played backwards, it sets the fridge down.
#
# With the torso turned right round, the knees bend away from the fridge and balance it. It is
# tipped towards the chest first, since the waist is too weak to lift it at arm's length.
version: 1

keys:
  - {time: 0.0, pose: home, object: {x: -0.45, z: 0.325}}
  - {time: 0.2}
  - time: 2.0  # turned, with open arms
    base: {x: 0.01, y: 0, z: 0.95, yaw: 0}
    joints:
      waist_yaw: 3.14159
      "*_shoulder_pitch": 0.0
      left_shoulder_roll: 0.4
      right_shoulder_roll: -0.4
      "*_elbow": -1.1
      "*_wrist_pitch": 0.35  # so that the heel of the palm lines up with the forearm
      "*_finger_*": 0
  - time: 3.5  # down
    base: {x: 0.198, y: 0, z: 0.69, pitch: -1.1, yaw: 0}
    joints:
      "*_hip_pitch": 0.81
      "*_knee": 1.41
      "*_ankle_pitch": -1.11
      waist_pitch: -0.1
      "*_shoulder_pitch": -1.15
  - time: 4.0  # the arms touch it
    base: {x: 0.198, y: 0, z: 0.69, pitch: -1.1, yaw: 0}
    joints: {"*_shoulder_roll": 0}
  - time: 4.3  # they have it
    base: {x: 0.198, y: 0, z: 0.69, pitch: -1.1, yaw: 0}
    object: {held_by: left_forearm}
  - time: 5.4  # slowly, since on the way down it may land at any time in here
    base: {x: 0.206, y: 0, z: 0.68, pitch: -1.11, yaw: 0}
    joints: {waist_pitch: -0.08, "*_shoulder_pitch": -0.87, "*_elbow": -1.53}
  - time: 6.1  # tipped, and just off the floor
    base: {x: 0.228, y: 0, z: 0.662, pitch: -1.14, yaw: 0}
    joints: {waist_pitch: -0.07, "*_shoulder_pitch": -0.63, "*_elbow": -1.95}
  - time: 7.6  # on the chest
    base: {x: 0.22, y: 0, z: 0.71, pitch: -0.75, yaw: 0}
    joints: {waist_pitch: 0.47, "*_shoulder_pitch": -0.77, "*_elbow": -0.82}
  - time: 8.7  # standing
    base: {x: 0.112, y: 0, z: 0.93, pitch: 0, yaw: 0}
    joints:
      "*_hip_pitch": -0.17
      "*_knee": 0.63
      "*_ankle_pitch": -0.46
      waist_pitch: 0.15
      "*_shoulder_pitch": -0.63
      "*_elbow": -0.66
  - time: 10.0  # on the way down, this is the time to stop walking
    base: {x: 0.112, y: 0, z: 0.93, pitch: 0, yaw: 0}
