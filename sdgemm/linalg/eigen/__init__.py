"""The eigenvalues and eigenvectors of a symmetric matrix. docs/reference/eigh.md has the method."""
