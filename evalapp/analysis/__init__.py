"""Statistics of listening tests: DataFrames and arrays in, numbers out.

NaN marks a gap in an array. Nothing is imputed, and nothing is rounded for display.
"""
