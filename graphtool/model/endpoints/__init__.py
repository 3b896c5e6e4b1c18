"""A graph does not say what its inputs and outputs are. These are good guesses, each made in linear time."""

from graphtool.model.endpoints.guessing import Endpoints, is_optional

__all__ = ["Endpoints", "is_optional"]
