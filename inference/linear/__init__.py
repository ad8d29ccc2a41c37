"""The exact posterior of a linear-Gaussian problem that is given by its Green's functions."""
