"""The tools that are timed: svmkit's backends, and its peers."""
