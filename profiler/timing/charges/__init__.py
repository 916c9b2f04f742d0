"""Cycles that depend on addresses and values, which are added after the replay."""
