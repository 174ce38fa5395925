"""What a kernel problem needs around its solver, and its ways to become a linear one."""
