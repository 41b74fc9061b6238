"""From a model's candidates to answers: batching, the ranker, thresholds, and mapping to a newer taxonomy."""
