"""A point source located from the arrival times and peak amplitudes of its wave."""
