"""Linear regression with Gaussian priors on its coefficients."""
