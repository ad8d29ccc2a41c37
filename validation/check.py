"""One check, and the gate that turns checks into a verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from retrodict.models.errors import unknown_name

type Status = Literal["pass", "warn", "fail", "skipped"]
type Verdict = Literal["pass", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    value: float | None
    threshold: float | None
    message: str


def at_most(name: str, value: float, threshold: float, finding: str, advice: str, severity: Status = "fail") -> Check:
    """`finding` says what was measured; `advice` is added if the check is not passed."""
    return _judged(name, value, threshold, value <= threshold, finding, advice, severity)


def at_least(name: str, value: float, threshold: float, finding: str, advice: str, severity: Status = "fail") -> Check:
    return _judged(name, value, threshold, value >= threshold, finding, advice, severity)


def skipped(name: str, reason: str) -> Check:
    return Check(name, "skipped", None, None, f"Skipped: {reason}.")


def verdict_of(checks: Iterable[Check]) -> Verdict:
    """The worst status. Where nothing was checked, nothing can be trusted."""
    statuses = {check.status for check in checks}
    if "fail" in statuses or not statuses & {"pass", "warn"}:
        return "fail"
    return "warn" if "warn" in statuses else "pass"


def named(checks: Iterable[Check], name: str) -> Check:
    by_name = {check.name: check for check in checks}
    if name not in by_name:
        raise unknown_name("check", name, by_name)
    return by_name[name]


def reasons(checks: Iterable[Check]) -> list[Check]:
    """The checks that decided a verdict other than "pass"."""
    checks = list(checks)
    verdict = verdict_of(checks)
    return [check for check in checks if check.status == verdict != "pass"]


def _judged(
    name: str, value: float, threshold: float, passed: bool, finding: str, advice: str, severity: Status
) -> Check:
    if math.isnan(value):
        return Check(name, "fail", None, float(threshold), f"The figure could not be computed. {advice}")
    figure, message = float(value) if math.isfinite(value) else None, finding if passed else f"{finding} {advice}"
    return Check(name, "pass" if passed else severity, figure, float(threshold), message)
