from evalapp.methods.scales import simulated_ratings as answer

__all__ = ["answer"]
