# A crate on the floor. It is lifted on to the thighs and on to a stand, held, and put back.
version: 1
name: crate
box:
  size: [0.34, 0.45, 0.46]
  size_error: [0.02, 0.02, 0.02]
  mass: [20, 35]
  friction: [0.8, 1.2]
  shift: 0.03
  turn: 0.08
position: [0.37, 0]
colour: [0.25, 0.45, 0.3]
delivery:
  clear: 0.65
  standing: true
  parts:
    thighs: {links: ["*_thigh"], weight: 0.5, seconds: 0.5}
