"""Datasets: one reader per label format, one writer, and the loader that training and validation share."""
