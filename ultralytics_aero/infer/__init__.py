"""Prediction and validation of models with our head."""
