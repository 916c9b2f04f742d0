"""Rewrites one basic block. `rewriter.py` runs the steps, and each other file is one."""
