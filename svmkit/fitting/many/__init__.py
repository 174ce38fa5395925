"""Many fits on the same rows: the classes of a model, and the cells of a grid."""
