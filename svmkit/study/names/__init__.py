"""Formulations and their parts as short texts, as the command line takes them."""
