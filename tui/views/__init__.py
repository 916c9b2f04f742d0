"""The tabs of an open run, and the parts that only one of them has."""
