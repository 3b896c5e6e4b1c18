"""The ops with which optimizers update variables."""
