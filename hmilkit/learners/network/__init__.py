"""The learner that trains hierarchical networks side by side."""
