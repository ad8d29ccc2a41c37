"""Building blocks for Numba code. Compiled functions elsewhere may call only these and their own module."""
