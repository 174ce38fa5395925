"""A reader for each format of file, and one for data frames."""
