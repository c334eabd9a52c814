"""ABX: say which of two sounds is the same as a third."""
