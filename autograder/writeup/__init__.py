"""What goes into assignment.pdf: the comparison with CUDA, its plots, and the document."""
