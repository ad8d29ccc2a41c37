"""Long waves on the sphere: the sea, its solver, and what is believed of sources and of buoys."""
