"""An index in one collection of a Qdrant server. docs/qdrant.md describes the format."""
