"""Listening tests in the browser, and reports that relate them to objective metrics."""
