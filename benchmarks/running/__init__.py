"""Measuring a case in a child process, and keeping its row."""
