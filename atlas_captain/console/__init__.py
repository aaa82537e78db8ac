"""The console: a web page from which the robot is watched and operated."""
