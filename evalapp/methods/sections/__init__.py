"""What the methods' report sections are made of. This package is not a method itself.

A method's `report` module has a `REPORT` class, derived from `base.MethodReport`. It turns a `Part`
into a `blocks.Section`, mostly from the topics that the other modules here supply.
"""
