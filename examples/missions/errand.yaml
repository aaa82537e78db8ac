# One mission that prompts, walks and carries. Rehearse it with:
#   atlas run examples/missions/errand.yaml --lockstep --scene workshop_fridge
steps:
  - prompt: throw the part in the truck
  - start: walk
  - go_to: {x: -0.4, y: 0, yaw: 0, frame: heading}  # clear of the bins
  - home
  - approach: fridge
  - start: fridge
  - wait: 10
  - go_to: {x: -0.5, y: -2.0, yaw_degrees: -90}
  - do: set_down
