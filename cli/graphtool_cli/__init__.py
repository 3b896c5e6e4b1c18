"""The `graphtool` command: it parses options, calls the library and prints."""
