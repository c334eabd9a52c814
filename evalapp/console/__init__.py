"""The experimenter's console: accounts, stimulus sets and their jobs, studies and results."""

from flask import Flask

from evalapp.console import worker
from evalapp.console.accounts import first_account_path

__all__ = ["first_account_path", "init_app", "worker"]


def init_app(app: Flask) -> None:
    """Register the console's pages, sign-in and CSRF protection."""
