"""The detection head: proposals, the decoder that refines them, and its box arithmetic."""
