"""The markup, style and scripts of the page."""
