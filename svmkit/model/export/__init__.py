"""Models as ONNX graphs, and in the file formats of LIBSVM and LIBLINEAR."""
