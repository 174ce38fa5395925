"""What a fit says when it is refused, or its model is of no use."""
