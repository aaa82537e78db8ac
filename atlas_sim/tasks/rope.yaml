# Ties an overhand knot in the rope, and pulls on it.
version: 1
scene: rope
prompts:
  - tie a knot in the rope
  - knot the rope
  - tie an overhand knot
  - make a knot in the rope and pull it tight
rewordings:
  - that blue cord needs a knot
  - put a knot in the line
scatter:
  rope: {yaw_degrees: 4, bend_degrees: 60}
success:
  rope: {ends_apart: 0.7, knotted: true, at_rest: true, let_go: true}
after:
  knotted:
    rope: {knotted: true}
demonstrator: rope.py:rope
configurations: [test_stand]
