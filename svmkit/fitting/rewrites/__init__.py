"""Changes to the data before a fit, each with its way back to the caller's model."""
