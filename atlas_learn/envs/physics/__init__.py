"""The physics back ends, which step many simulations of one model: the CPU, or MuJoCo Warp."""
