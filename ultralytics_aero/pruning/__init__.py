"""Structured pruning by LAMP."""
