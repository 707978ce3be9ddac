"""The blocks that a model YAML can name, one to a file."""
