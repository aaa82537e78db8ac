# The mission of `atlas demo fridge`.
steps:
  - start: walk
  - approach: fridge
  - start: fridge
  - wait: 10
  - go_to: {x: 3.2, y: -2.0, yaw_degrees: -45}
  - do: set_down
  - go_to: {x: 0.4, y: 0, yaw: 0, frame: heading}
