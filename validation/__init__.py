"""Whether to trust it: the checks, the verdict, the loop that applies remedies, and calibration."""
