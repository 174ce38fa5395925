"""Threads, jobs and child processes."""
