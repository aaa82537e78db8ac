HEIGHT_SPEED = 0.4  # m/s at which a new height is approached
