version: 1
name: side_dash
description: Dash 1.5 m to the left, still facing ahead
robot: wheeled
reference: ../motions/side_dash.yaml
mirror: side_dash_right
lead_in: 0
steps: 4e6
randomisation: {floor_friction: [0.55, 1.2], damping_scale: [0.5, 2.5]}
behavior:
  successor: drive
  duration: 3.0  # `drive` comes to rest sooner than the lead-out does
  hand_over: 0.06
  envelope: {phases: [{during: [0.3, 2.6], tilt: [0, 1]}]}  # in place of those worked out
judge:
  leftward: {min: 1.0, max: 1.6, until: 1.5}
  forward: {min: -0.5, max: 0.5}
  swivel: {links: [torso], max: 20}
  slip: {max: 0.25}
  time_off: {links: [left_tyre, right_tyre], max: 0.3}
  time_on_others: {links: [left_tyre, right_tyre], max: 0}
  speed: {max: 0.2, since: 4.0}
  distance: {max: 1.6}  # where it comes to rest
