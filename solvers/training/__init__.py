"""The default trainer: its schedule, which serves every back end, and its step on the CPU, which needs no torch.

`search.py` plans the runs by the numbers in `schedule.py`, `annealing.py` cools them, and `neighbours.py` decides which
pairs they touch. They ask an `engine.Engine` to take the steps. The CPU's engine is `cpu.py`, whose threads run
`burst.py`. Those of a GPU are in `certify.gpu`.
"""
