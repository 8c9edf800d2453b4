"""Files of documents, read as Arrow batches."""
