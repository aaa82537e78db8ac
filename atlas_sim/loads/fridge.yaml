# A mini-fridge behind the robot, with its door towards it. It is carried round a corner.
version: 1
name: fridge
box:  # 0.38 to 0.55 m deep and wide, 0.5 to 0.85 m high, and turned by up to 20°
  size: [0.465, 0.465, 0.675]
  size_error: [0.085, 0.085, 0.175]
  mass: [23, 32]
  friction: [0.8, 1.2]
  shift: 0.08
  turn: 0.3490658503988659
narrow:  # one model of fridge, turned by up to 10°
  size: [0.45, 0.45, 0.65]
  size_error: [0.02, 0.02, 0.03]
  mass: [23, 32]
  friction: [0.8, 1.2]
  shift: 0.05
  turn: 0.17453292519943295
position: [-0.49, 0]
colour: [0.8, 0.15, 0.12]
markings:
  - {position: [1, 0, 0.04], size: [0.01, 0.95, 0.9], colour: [0.62, 0.64, 0.67]}
  - {position: [1.015, 0.78, 0.23], size: [0.015, 0.045, 0.38], colour: [0.16, 0.17, 0.19]}
delivery:
  distance: 3.0
  turn: 1.5707963267948966
  parts:  # measured, with nothing required of them
    chest: {links: [torso]}
    forearms: {links: ["*_forearm"]}
    hands: {links: ["*_palm", "*_finger_*", "*_thumb_*"]}
