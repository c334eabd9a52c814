"""Dissimilarity ratings of pairs, from which timbre spaces are made (Grey, 1977)."""
