"""Training a Large Behavior Model on demonstrations."""
