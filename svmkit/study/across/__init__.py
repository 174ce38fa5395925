"""`compare_datasets`: methods across data sets, with their statistics, tables and store."""
