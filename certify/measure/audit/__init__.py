"""What is measured about a model's vectors. No claim rests on any of it."""
