from evalapp.cli.study import study

__all__ = ["study"]
