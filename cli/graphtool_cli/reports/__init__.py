"""The output formats of `validate`. The module of each has a `render(outcome)` that returns the document."""
