"""The page: one HTML file with a sheet for each group and function, and the details of every node."""
