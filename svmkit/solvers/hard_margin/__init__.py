"""Problems that allow no error, and the proof that they have no solution."""
