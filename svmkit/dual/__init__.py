"""The dual QP of any SVM with a ridge on w, and the one loop that solves it block by block."""
