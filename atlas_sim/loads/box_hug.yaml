# A box on a table. It is hugged, and carried to another table 5 m behind the robot.
version: 1
name: box
box:
  size: [0.32, 0.48, 0.42]
  size_error: [0.02, 0.02, 0.04]
  mass: [10, 25]
  friction: [0.7, 1.1]
  shift: 0.03
  turn: 0.08
position: [0.37, 0]
height: 0.85
supports:
  - {position: [0.5, 0, 0.83], size: [0.62, 0.6, 0.04]}
  - {position: [0.6, 0, 0.405], size: [0.12, 0.3, 0.81]}
  - {position: [-5.5, 0, 0.83], size: [0.62, 0.6, 0.04]}
  - {position: [-5.6, 0, 0.405], size: [0.12, 0.3, 0.81]}
delivery:
  clear: 0.85
  distance: 5.0
  route: [[-0.6, 0, 0], [-0.6, 0, 3.1416], [-4.5, 0, 3.1416], [-5.0, 0, 3.1416]]
  parts:
    arms_and_chest: {links: ["*_forearm", "*_upper_arm", torso], weight: 0.8}
    left_forearm: {links: [left_forearm], touching: 0.8}
    right_forearm: {links: [right_forearm], touching: 0.8}
    upper_arms: {links: ["*_upper_arm"], touching: 0.5}
    chest: {links: [torso], touching: 0.5}
