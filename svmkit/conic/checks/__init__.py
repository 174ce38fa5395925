"""Checks of a point or a ray against a problem's own data."""
