"""Taxonomy files, one module for each format. `formats` picks among them."""
