"""AMD's DPU and Vitis AI."""
