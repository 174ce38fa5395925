"""From data to a certified model: check, centre, reduce, build, solve, certify."""
