# A beam on a rack, across the robot's way. It is carried out between the posts, round, and back.
version: 1
name: beam
box:
  size: [0.16, 2.0, 0.1]
  size_error: [0.005, 0.02, 0.005]
  centre_shift: 0.01
  mass: [10, 20]
  friction: [0.7, 1.1]
  shift: 0.02
  turn: 0.03
position: [0.25, 0]
height: 1.4
supports:
  - {position: [0.25, 0.8, 0.7], size: [0.36, 0.08, 1.4]}
  - {position: [0.25, -0.8, 0.7], size: [0.36, 0.08, 1.4]}
colour: [0.8, 0.68, 0.45]
delivery:
  clear: 1.0
  path: 5.0
  turn: 1.5708
  route: [[3.3, 0, 0], [3.3, 0, 3.1416], [1.2, 0, 3.1416], [0.5, 0, 3.1416]]
  parts:
    shoulder: {links: ["*_shoulder", torso], weight: 0.7}
