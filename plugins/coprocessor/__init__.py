"""A coprocessor that takes over a function, and is sent the bytes that the function used."""
