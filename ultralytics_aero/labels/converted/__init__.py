"""A converted folder: its splits, its record, and how it is updated without loss."""
