"""How trained weights are stored."""
