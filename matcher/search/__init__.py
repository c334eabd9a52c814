"""The objective that joins sound to evolution, and the searches that minimise it."""
