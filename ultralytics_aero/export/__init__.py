"""Export of models with our head."""
