"""Finds the instructions that a run would gain the most from."""
