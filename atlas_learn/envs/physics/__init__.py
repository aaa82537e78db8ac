"""Many simulations of one model behind one seam, on the CPU or on MuJoCo Warp."""
