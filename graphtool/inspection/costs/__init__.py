"""What one step of a model costs: arithmetic, parameters and memory."""
