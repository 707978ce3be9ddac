"""The benchmark: train, score and time any mix of models on equal terms, and report."""
