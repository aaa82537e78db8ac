# Spreads a cloth that lies folded or bunched on the table.
version: 1
scene: tablecloth
prompts:
  - spread the tablecloth
  - unfold the cloth and lay it flat
  - spread the cloth out on the table
  - straighten the tablecloth
rewordings:
  - that cloth should lie flat
  - open out the red cloth
scatter:
  cloth: {x: 0.03, y: 0.06, yaw_degrees: 25, fold: [0.25, 0.5], bunch: [0.55, 0.7]}
success:
  cloth: {on: table, spread: 0.85, folded: false, at_rest: true, let_go: true}
after:
  unfolded:
    cloth: {spread: 0.85, folded: false}
demonstrator: tablecloth.py:tablecloth
configurations: [test_stand]
