from matcher.sets.importing.plan import SourceSound, SourceTrial

__all__ = ["SourceSound", "SourceTrial"]
