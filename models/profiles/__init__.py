"""A positive, smooth profile from point measurements and line integrals."""
