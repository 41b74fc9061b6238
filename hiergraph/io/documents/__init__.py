"""Document files in, and answers out. `formats` picks the reader."""
