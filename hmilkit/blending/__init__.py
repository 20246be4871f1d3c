"""Weighs and calibrates what learners give for held-out documents. It knows nothing of how they learn."""
