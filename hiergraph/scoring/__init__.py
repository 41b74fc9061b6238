"""What every model is asked, and what it answers with: tasks, queries, candidates and the model protocol."""
