"""Legs: the stages that find candidates."""
