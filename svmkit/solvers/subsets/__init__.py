"""The C-SVM on the best k columns, by branch and bound."""
