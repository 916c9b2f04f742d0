"""Finite-field Diffie-Hellman (RFC 7919)."""
