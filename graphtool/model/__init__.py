"""A model as a whole: its signatures, state, assets, init op and objects, and what its names mean."""
