"""What the caller passes as X, y, weights and side data, checked and encoded."""
