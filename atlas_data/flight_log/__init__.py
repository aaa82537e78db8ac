"""The flight log: every topic of a run, in a folder of MCAP segments that is also a ROS 2 bag."""
