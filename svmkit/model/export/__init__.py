"""Models in the file formats of LIBSVM and LIBLINEAR."""
