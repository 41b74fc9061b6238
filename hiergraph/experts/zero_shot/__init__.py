"""Scoring labels that have no examples."""
