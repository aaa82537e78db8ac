# An openpi server with its ALOHA transforms, on the built-in body: six joints and a gripper a side.
# The two robots' arms differ, so a model that was trained on an ALOHA will do no task with this.
version: 1
server: ws://127.0.0.1:8000
rate: 50
channels_first: true
cameras:
  images: {cam_high: left}
state:
  state: &columns
    - left_shoulder_yaw
    - left_shoulder_pitch
    - left_elbow
    - {name: left_forearm_roll, offset: -1.57}
    - left_wrist_pitch
    - left_wrist_yaw
    - joints: # closed at 0, and open at 1
        left_finger_a_base: [-1.95, -1.05]
        left_finger_b_base: [-1.95, -1.05]
        left_thumb_base: [-1.15, -2.05]
    - right_shoulder_yaw
    - right_shoulder_pitch
    - right_elbow
    - {name: right_forearm_roll, offset: 1.57}
    - right_wrist_pitch
    - right_wrist_yaw
    - joints:
        right_finger_a_base: [-1.95, -1.05]
        right_finger_b_base: [-1.95, -1.05]
        right_thumb_base: [-1.15, -2.05]
action:
  actions: *columns
