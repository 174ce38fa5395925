"""Small problems, stated, solved, certified and assembled many at a time."""
