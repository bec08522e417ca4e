"""The trusted part: the matrix, each kind of witness with its check, and the certificate file.

Nothing here imports more than the standard library, numpy and scipy. Read in this order:

    rounding, arrays    the floating-point model, and what an array must be before it is used
    matrix, merging     the matrix, and the confirmation that rows are duplicates
    witness             what a witness is, and what a check returns
    embedding, dual, block_dual, hull, shattering, order
                        one kind of witness each
    results, claims     from findings to brackets and verdicts
    archive, layout     the file
    certificate         `Certificate` and `verify`
"""
