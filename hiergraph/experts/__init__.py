"""The experts that `hybrid` joins, and what they share: a text's features, the label tree and the walk down it."""
