"""Solving a conic problem on a backend: calls, retries and the verdict."""
