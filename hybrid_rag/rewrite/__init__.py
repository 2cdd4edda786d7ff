"""Stages that change what is searched for."""
