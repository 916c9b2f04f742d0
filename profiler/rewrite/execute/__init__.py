"""Lets a RISC-V program really use new instructions: their encodings and a C header."""
