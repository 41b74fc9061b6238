"""The neighbors expert: labels passed on from the most similar training documents."""
