"""The user's own forward function, with named priors and a noise model."""
