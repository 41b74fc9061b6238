"""What a model knows of its records: the table, what is derived from it, the rule for a lesson, and what is private."""
