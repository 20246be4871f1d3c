"""Labels: where they come from, what task they make, and how predictions are scored."""
