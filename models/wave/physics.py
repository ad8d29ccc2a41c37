"""What a sensor records at a given distance. These work on NumPy arrays and on PyTensor graphs alike."""

from typing import Any


def travel_time(distance: Any, speed: Any) -> Any:
    return distance / speed


def peak(distance: Any, amplitude: Any, damping: Any) -> Any:
    return amplitude / (1 + damping * distance)
