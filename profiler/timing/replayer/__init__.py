"""Runs a flow through a pipeline in C. Python encodes each distinct block once."""
