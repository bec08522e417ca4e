"""Stages: each turns the arrays of solvers into witnesses, and has them checked. Read in this order:

problem, budget    what is asked, and how long it may take
stage              a search, and `run_stage`, which checks what it proposes
evidence           `keep_best`, and what the findings say so far
answer             the stages that a command needs, in their order
"""
