"""Runs first in each Python that a test starts, since conftest.py puts this folder on its path.

Such a process does little but import, and would spend a third of its time on searching the imported
objects for garbage, as they are made and again at its exit.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
