"""X25519, X448, Ed25519, Ed448 and P-256, over the arithmetic in field/ and group/."""
