"""The trusted part: the matrix, each kind of witness with its check, and the reader of certificate files.

Nothing here imports more than the standard library, numpy and scipy, or writes a file. Read in this order:

    rounding, arrays, norms   the floating-point model, what an array must be before it is used, and operator norms
    matrix, merging           the matrix, and the confirmation that rows are duplicates
    witness, witnesses/       what a witness is and what a check returns, and then one argument a file
    results, claims, target   from findings to brackets and verdicts
    quantization, audit/      claims about a model's vectors
    archive, layout, kinds    the file
    certificate               `Checked`, `confirm` and `verify_file`
    binding, requirement      whether it is about a given matrix, and proves a required margin
    structure, theory         what else is printed as proved
"""
