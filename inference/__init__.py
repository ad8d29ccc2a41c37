"""How it is solved: compiled densities, the search for modes, and the samplers."""
