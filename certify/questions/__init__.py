"""Each question reduces the matrix, calls solvers, builds witnesses and has them checked."""
