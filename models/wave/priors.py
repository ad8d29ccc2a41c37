"""The priors of what is inferred beside the position. Times are shares of the network's crossing time."""

# Pick noise, and model error as a share of travel time, are gamma, as (shape, scale). Both run from about 0.01% in
# acoustics to several percent in seismology. The mean is 1%, and 95% of the mass is below 4%.
RELATIVE_ERROR = (0.5, 0.02)
# Lognormals, as (median, sd of the log).
SCATTER = (0.3, 1.0)
EXPONENT = (1.0, 0.7)
LOG_AMPLITUDE_SD = 3.0
# Fitted noise stays above this, so that noise-free synthetic picks do not make a bottomless funnel.
LEAST_NOISE = 1e-4
LEAST_SCATTER = 0.01
# The mean arrival lies within one crossing time of the median pick, so this is as good as flat.
OFFSET_SD = 3.0
# With no spare picks the data cannot show their noise, and the mean of its prior stands in.
ASSUMED_ERROR = RELATIVE_ERROR[0] * RELATIVE_ERROR[1]
