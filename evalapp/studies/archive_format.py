from evalapp.studies.archive import SUFFIX

__all__ = ["SUFFIX"]
