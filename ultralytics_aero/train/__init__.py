"""Training of models with our head."""
