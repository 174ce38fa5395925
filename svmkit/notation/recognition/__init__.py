"""Recognising a penalty plus a loss in a cvxpy problem, however it is written.

It reads the expressions, so cvxpy translates nothing. Importing this imports cvxpy.
"""
