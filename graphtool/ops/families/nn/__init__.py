"""Neural network layers and their gradients: convolutions, pooling, normalization, activations and losses."""
