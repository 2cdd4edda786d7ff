"""The embedded store's vector search, on Qdrant Edge. All that it keeps is a cache."""
