"""Where documents, postings and vectors live."""
