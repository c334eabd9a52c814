"""Simulated listeners, who take a study over HTTP knowing only what a browser is sent."""

from evalapp.simulator.crowd import hearing_by, simulate
from evalapp.simulator.listener import SimulatedSitting

__all__ = ["SimulatedSitting", "hearing_by", "simulate"]
