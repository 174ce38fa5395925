"""Worked examples, bundled real data and data files."""
