"""What the suites beyond the standard cases measure."""
