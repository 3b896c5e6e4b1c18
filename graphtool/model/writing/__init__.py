"""What a saved model holds, derived from its top-level graph and signatures."""
