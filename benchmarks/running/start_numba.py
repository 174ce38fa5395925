"""Imported by the fork server, so that its hundreds of children do not each set Numba up."""

import numba

# Numba loads its compiler when it is first used, even to read compiled code from its cache.
numba.njit(lambda: 0)()
