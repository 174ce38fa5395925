"""The planner: the one place that chooses a route, with every threshold that bears on the choice.

It reads the problem's shape and traits, and at most a sample of its rows. Whatever costs more to
measure, such as a kernel's rank, becomes a branch whose test runs when the fit gets there.
"""
