# The recipe of `atlas train drive`. Figures are for the built-in body on its wheels. On another
# robot they are scaled to its size. See docs/reference/gaits.md.
version: 1
task: velocity
name: drive
robot: wheeled
steps: 12000000
timestep: 0.01

balancing:
  lean: 68
  pitch_rate: 13
  excess: 6.0
  lag: 2.5
  hold: 1.5
  drag: 0.33
  max_excess: 1.8
  steer: 0.67
  bank_ahead: 0.19
  bank_now: 0.46
  roll: -0.12
  roll_rate: 0.072
  max_bank: 0.14
  toe: 0.4
  spread: 0.05
  track: 1.5

# The clip keeps a wheel's target where the controller's speed limit leaves it alone.
actions: {joints: [legs, trunk, shoulders], scale: 0.16, wheel_scale: 2.0, clip: 13}

observations:
  angular_velocity: {scale: 0.7, history: 3}
  gravity: {offset: [0, 0, -1], scale: 5.0, history: 3}
  joint_position: {joints: [angled], scale: 2.5, history: 2}
  joint_velocity: {scale: 0.2, wheel_scale: 0.1, history: 2}
  last_action: {scale: 0.5, wheel_scale: 0.2, history: 2}
  arms: {term: joint_position, joints: [arms], scale: 0.7}
  rolling_error: {joints: [wheels]}
  lag: {term: rolling_error, joints: [wheels], integral: 0.4, scale: 3.0}

commands:
  forward: [-2.55, 2.55]
  turn: [-2.2, 2.2]
  crouch: 0.3
  acceleration: [3.0, 3.0, 2.0]
  centripetal: 2.5
  scale: [0.7, 1.0, 0.8]
  every: 5.0
  standing: 0.12
  crouching: 0.3

upper_body: {arms: 1.7}

rewards:
  alive: 8.0
  velocity: 1.0
  mean_velocity: 1.2
  shortfall: {weight: -1.0, parameters: {most: 4}}
  near_shortfall: {term: shortfall, weight: -5.0, parameters: {most: 0.4}}
  turn: 0.7
  mean_turn: 0.5
  turn_shortfall: -2.5
  height: {weight: 1.3, parameters: {width: 0.08}}
  leaning: 0.6
  on_the_ground: 1.5
  holding_still: 0.8
  slouching: -8.0  # other behaviors start only from an upright base
  self_contact: -6.0
  tucked_arms: -5.0  # or it braces its thighs with its hands
  splay: -2.0
  hip_offsets: -2.5
  posture: -1.0
  rocking: -0.05
  bouncing: -0.3
  end_stops: -3.0
  heat: -0.03
  hip_heat: -0.6  # the small drives that steer the wheels overheat first
  action_change: {weight: -0.02, ramped: true}
  action_jerk: {weight: -0.006, ramped: true}

terminations: {tilt: 0.93, sag: 0.35, overspeed: 1.0}
fall_penalty: 280

events:
  shove: {every: 6.0, size: 0.7}
  takeover: {every: 20.0, size: 0.1}
  dropout: {every: 30.0, size: 0.1}

curriculum: {start: 0.3, step: 0.006, falls: 2.0}
terrain: {share: 0.2, slope: 0.19}
randomisation:
  payload: [0, 6]
  floor_friction: [0.6, 1.2]
  damping_scale: [0.5, 2.5]
  latency: [0, 0.012]
ppo: {hidden: [192, 96], init_std: 0.25, entropy_coef: 0.0005, final_kl: 0.15, gamma: 0.988, epochs: 3, mini_batches: 6}

stages:
  extremes: {after: 4000000, curriculum: {extremes: 0.25}}
