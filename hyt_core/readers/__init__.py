"""Read a file as records, for corpora and tables of results alike: compression, encodings, tables and numbers."""
