"""Ops that hold values between nodes or steps: variables, arrays, lists, stacks, queues and optionals."""
