"""What the methods' report sections are made of."""
