# The recipe of `atlas train stairs`: a gait that sees. It refines the robot's shipped `walk`, and
# gives up that one's speed and hardest pushes. See docs/reference/gaits.md.
extends: walk
name: stairs
steps: 20000000
warm_start: walk

stepping: {clearance: 0.06}
height_scan:
  size: [1.2, 0.4]
  ahead: 0.2
  max_step: 0.19
  # On stairs, the simulated stack's map shows an edge 8 cm too far out, give or take 4.
  faults: {noise: 0.02, holes: 0.1, delay: 0.04, drift: 0.05, smear: 0.07, height_drift: 0.04, obstacles: 0.1}

commands:
  forward: [-0.4, 0.9]
  sideways: [-0.3, 0.3]
  turn: [-0.9, 0.9]
  standing: 0.15

rewards:
  # A stride must fit the treads, so the speed may vary. Stalling at the first step must not pay.
  velocity: {parameters: {width: 0.6}}
  mean_velocity: {parameters: {width: 0.35}}
  shortfall: -4.0
  height: {weight: 0.5, parameters: {width: 0.15}}
  footwork: {parameters: {lowering: 1.8}}
  end_stops: -8.0
  bouncing: -0.05
  untidy_stance: -1.0
  overhang: -1.0
  stumble: -1.5
  shin_contact: -3.0
  toe_angle: -0.8
  narrow_stance: -12.0
  self_contact: -5.0

terminations: {sag: 0.45}

events:
  shove: {size: 0.4}
  punch: {size: 0.5}
  takeover: {every: 40.0}
  dropout: {every: 60.0}

curriculum: {start: 0.3, step: 0.002, falls: 2.5, deadline: 0.5}
terrain:
  share: 0.9
  step: 0
  slippery: null
  stairs: {rise: 0.19, tread: [0.27, 0.36], weight: 3, approach: 0.35, straight: 0.85}
randomisation: {floor_friction: [0.5, 1.2]}
ppo: {init_std: 0.3, gamma: 0.988, critic_warmup: 30}

stages:
  extremes: null
  clearance: null
  # Once it climbs, mistakes cost more, and a shin on a step is the fall that every judge calls it.
  refinement:
    after: 9000000
    rewards: {alive: 3.0}
    terminations: {shin_contact: 0.5}
    fall_penalty: 150
    curriculum: {extremes: 0.2}
    terrain: {share: 0.9}
