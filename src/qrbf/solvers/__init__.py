"""The classical solvers, one per module, behind the interface `qrbf.solvers.base.Solver`."""
