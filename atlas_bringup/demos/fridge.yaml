# The mission of `atlas demo fridge`. The scene's fridge is at 1.0, 0.8, with its door towards -y.
steps:
  - start: walk
  - go_to: {x: 1.0, y: 0.1, yaw_degrees: -90}
  - go_to: {x: 1.0, y: 0.31, yaw_degrees: -90}  # with its back to the fridge
  - start: fridge
  - wait: 10
  - go_to: {x: 3.2, y: -2.0, yaw_degrees: -45}
  - do: set_down
  - go_to: {x: 0.4, y: 0, yaw: 0, frame: heading}
