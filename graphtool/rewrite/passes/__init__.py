"""The passes of `optimize`. Each rule's docstring says when it must not fire."""
