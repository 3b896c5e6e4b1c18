"""What the library needs of its host: safe writes, optional packages, progress reports and the collector."""
