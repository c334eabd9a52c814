"""The optimisers of Mitchell (2010), for any function that takes a batch of points.

Each algorithm is a generator that searches the unit cube for ever, and yields its current solutions
once a generation. `optimise` owns the bounds, the budget and the bookkeeping. Equation, figure and
section numbers are those of the thesis.
"""

from matcher.evolution.optimisers import OPTIMISERS, Optimiser, optimise, optimiser_settings
from matcher.evolution.run import Result

__all__ = ["OPTIMISERS", "Optimiser", "Result", "optimise", "optimiser_settings"]
