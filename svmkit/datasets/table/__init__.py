"""From the cells of a table, whatever its format, to features and labels."""
