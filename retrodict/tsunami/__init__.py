"""A tsunami twin: the physics is solved beforehand, so that buoy records give a forecast at once."""

from retrodict.results import Forecast
from retrodict.tsunami.building import build
from retrodict.tsunami.event import Event, forecast
from retrodict.tsunami.records import Record
from retrodict.tsunami.siting import design
from retrodict.tsunami.twin import Twin, load_twin

__all__ = ["Event", "Forecast", "Record", "Twin", "build", "design", "forecast", "load_twin"]
