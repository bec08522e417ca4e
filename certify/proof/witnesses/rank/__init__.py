"""Witnesses on the sign rank, the dimension for ranking and the VC dimension."""
