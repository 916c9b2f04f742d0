"""A vector unit, for the independent work that a scalar run holds. docs/simd.md has the method."""
