"""A raw dataset: its flights, tools, class lists and declared splits."""
