"""Learners: each takes a data set and folds, and gives held-out outputs and a module for serving."""
