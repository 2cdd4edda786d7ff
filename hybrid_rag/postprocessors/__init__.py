"""Stages that take one ranking and give another."""
