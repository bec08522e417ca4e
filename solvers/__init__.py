"""Untrusted solvers on the CPU: arrays in, arrays out. They know nothing of files, ids or certificates.

A long-running solver is a generator. It yields as it goes, and its caller decides when to stop.
"""
