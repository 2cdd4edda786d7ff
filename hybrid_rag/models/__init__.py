"""Embedders and cross-encoders, and the runtimes that they run on."""
