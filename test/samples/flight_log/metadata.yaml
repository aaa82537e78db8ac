rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1700000000028100000
  duration:
    nanoseconds: 200020000
  message_count: 221
  topics_with_message_count:
  - topic_metadata:
      name: /mode
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 2
  - topic_metadata:
      name: /in_control
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 2
  - topic_metadata:
      name: /behavior_status
      type: diagnostic_msgs/msg/DiagnosticStatus
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 2
  - topic_metadata:
      name: /behaviors
      type: diagnostic_msgs/msg/DiagnosticStatus
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 1
  - topic_metadata:
      name: /behaviors/records
      type: diagnostic_msgs/msg/DiagnosticStatus
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 1
  - topic_metadata:
      name: /robot_description
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 1
  - topic_metadata:
      name: /plant
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 1
  - topic_metadata:
      name: /halts
      type: std_msgs/msg/Float64
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 1
  - topic_metadata:
      name: /imu
      type: sensor_msgs/msg/Imu
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 50
  - topic_metadata:
      name: /joint_states
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 50
  - topic_metadata:
      name: /joint_command
      type: trajectory_msgs/msg/JointTrajectory
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 50
  - topic_metadata:
      name: /sim/odom
      type: nav_msgs/msg/Odometry
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 20
  - topic_metadata:
      name: /odom
      type: nav_msgs/msg/Odometry
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 20
  - topic_metadata:
      name: /sim/scene
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 6
  - topic_metadata:
      name: /offers/policy
      type: trajectory_msgs/msg/JointTrajectory
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 10
  - topic_metadata:
      name: /joint_temperatures
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 2
  - topic_metadata:
      name: /battery
      type: sensor_msgs/msg/BatteryState
      serialization_format: cdr
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 8\n  durability: 2\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      type_description_hash: ''
    message_count: 2
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - segment_000000.mcap
  files:
  - path: segment_000000.mcap
    starting_time:
      nanoseconds_since_epoch: 1700000000028100000
    duration:
      nanoseconds: 200020000
    message_count: 221
  custom_data: {}
  ros_distro: ''
