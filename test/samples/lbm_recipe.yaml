version: 1
size: tiny
defaults: {cameras: [left], appearance: random, outcomes: 0.5}
datasets:
  own: {tasks: [task.yaml], episodes: 40, seed: 1}
  aisle: {tasks: [legs+parts], robot: biped, episodes: 10, disturbed: 0, elsewhere: [flat], held_out: [plates]}
stages:
  first: {data: {own: 1, aisle: 2}, steps: 1000, batch: 64}
  second: {data: {own: 1}, steps: 100}
