# The recipe of `atlas train walk`. Figures are for the built-in body, with legs of 0.88 m and a
# mass of 90 kg. On another robot they are scaled to its size. See docs/reference/gaits.md.
version: 1
task: velocity
name: walk
robot: biped
steps: 90000000
timestep: 0.01

stepping: {period: 0.72, height: 0.13}
actions: {joints: [legs], scale: 0.25, clip: 10, stiffness: 0.5, trunk_stiffness: 1.0}

observations:
  angular_velocity: {scale: 0.7, history: 4}
  gravity: {offset: [0, 0, -1], scale: 5.0, history: 4}
  joint_position: {scale: 2.0, history: 4}
  joint_velocity: {scale: 0.2, history: 3}
  last_action: {scale: 0.5, history: 4}
  lean: {term: joint_position, joints: [lean], scale: 2.0}
  twist: {term: joint_direction, joints: [twist]}
  arms: {term: joint_position, joints: [arms], scale: 0.7}
  upper_velocity: {term: joint_velocity, joints: [upper], scale: 0.3}

commands:
  forward: [-1.0, 1.4]
  sideways: [-0.5, 0.5]
  turn: [-1.2, 1.2]
  crouch: 0.35
  acceleration: [3.0, 2.5, 5.0]
  crouch_slowing: 0.5
  scale: [1.5, 2.5, 1.5]
  every: 4.0
  standing: 0.2
  crouching: 0.25

upper_body: {lean: 0.85, side_lean: 0.3, twist: 4.0, arms: 2.7}

rewards:
  alive: 1.6
  velocity: 1.0
  mean_velocity: 2.0
  shortfall: -2.5
  turn: 0.7
  mean_turn: 0.8
  turn_shortfall: -0.8
  height: 0.7
  upright: 0.5
  footwork: 1.5
  stillness: 0.3
  steadiness: 1.0
  off_centre: -8.0
  untidy_stance: -3.0
  narrow_stance: -6.0
  self_contact: -1.0
  slip: -0.2
  hard_landing: -0.3
  foot_tilt: -0.7
  hip_offsets: -0.7
  posture: -2.0
  rocking: -0.04
  bouncing: -0.2
  end_stops: -3.0
  heat: -0.03
  action_change: {weight: -0.02, ramped: true}
  action_jerk: {weight: -0.006, ramped: true}

terminations: {tilt: 0.93, sag: 0.3}
fall_penalty: 80

events:
  shove: {every: 12.0, size: 1.0}
  punch: {every: 9.0, size: 1.4}
  takeover: {every: 20.0, size: 0.1}
  dropout: {every: 30.0, size: 0.1}

curriculum: {start: 0.2, step: 0.003, falls: 3.5, deadline: 0.7}
terrain: {share: 0.5, slope: 0.28, step: 0.085, slippery: [0.18, 0.4]}
randomisation: {payload: [0, 11], latency: [0, 0.012]}
ppo: {init_std: 0.45, entropy_coef: 0.001, final_kl: 0.15, epochs: 3, mini_batches: 6}

stages:
  extremes: {after: 34000000, curriculum: {extremes: 0.4}}
  # Once it walks, mistakes cost more. Other behaviors start from its stance, so that must be square.
  refinement:
    after: 50000000
    rewards: {alive: 3.0, shortfall: -4.0, toe_angle: -0.8, narrow_stance: -12.0, self_contact: -5.0}
    fall_penalty: 150
    terrain: {share: 0.65, slope: 0.29, slope_weight: 2}
  # In a deep crouch, a high step with a level foot folds the leg until its links meet.
  clearance:
    after: 63500000
    rewards: {footwork: {parameters: {lowering: 1.8}}, end_stops: -12.0, foot_tilt: -0.35, toe_angle: -1.1}
