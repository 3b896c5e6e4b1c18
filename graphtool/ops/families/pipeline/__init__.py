"""Input pipelines: queues, which run, and readers, iterators and Python callbacks, which only have shapes."""
