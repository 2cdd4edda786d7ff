"""Stages that make one ranking from several."""
