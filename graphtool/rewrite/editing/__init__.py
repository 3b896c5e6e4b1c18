"""The edits of the `edit` command, each of which a user names."""
