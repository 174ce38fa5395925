"""scikit-learn's SVM classes, with certified answers."""
