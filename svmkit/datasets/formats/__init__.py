"""The readers of CSV, Parquet and svmlight files, and of data frames."""
