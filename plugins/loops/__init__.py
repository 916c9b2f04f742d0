"""Hardware loops, and loads and stores that step their own pointer."""
