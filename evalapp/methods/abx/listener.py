from evalapp.methods.choosing import simulated_choice as answer

__all__ = ["answer"]
