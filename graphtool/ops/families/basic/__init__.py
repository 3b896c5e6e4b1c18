"""Ops that compute nothing: sources, identities and the routing of v1 control flow."""
