"""What a new instruction computes and costs, and the inputs that test it."""
