"""Did the user's own code raise?"""

from collections.abc import Sequence

from retrodict.validation.check import Check, at_most


def forward_faults(faults: Sequence[str]) -> Check:
    """A warning only: where the posterior reaches such parameters, NUTS diverges and the fit fails for that."""
    finding = "The forward function never raised."
    if faults:
        finding = f"The forward function raised, for instance: {'; '.join(faults)}."
    advice = "Such parameters were given no weight. Narrow the priors to where the function works."
    return at_most("forward_faults", len(faults), 0, finding, advice, "warn")
