"""The neural expert: embeddings of words and known labels, against an embedding of each node."""
