"""Exact rewrites that make a trained model faster."""
