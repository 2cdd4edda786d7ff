"""Postings and BM25 scoring."""
