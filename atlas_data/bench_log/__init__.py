"""Users' CSV logs of motors on a test bench, for system identification."""
