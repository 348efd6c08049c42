"""Makes the corpus: PTX from several compilers, launches, and the results that the host expects."""
