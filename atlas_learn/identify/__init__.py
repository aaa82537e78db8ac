"""System identification of motors: excitation signals, and fits to the logs that they give."""
