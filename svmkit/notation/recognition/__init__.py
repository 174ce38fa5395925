"""Recognising a penalty plus a loss in a cvxpy problem, however it is written.

It reads the expressions, and cvxpy translates only limits on w. Importing this imports cvxpy.
"""
