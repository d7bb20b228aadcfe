"""AMD's compiler, and VART on the board."""
