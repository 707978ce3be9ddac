"""Label files: one reader per format, and one writer."""
