"""Scoring protocols: labels and detections in, figures out. Nothing here imports PyTorch."""
