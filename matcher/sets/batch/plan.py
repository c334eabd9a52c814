from matcher.sets.batch.recipe import find_sounds

__all__ = ["find_sounds"]
