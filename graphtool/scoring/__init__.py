"""Running a model on files of rows: TFRecord, CSV, TSV, JSON lines and images."""
