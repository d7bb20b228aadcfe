"""What a model is for. `task.py` and `objective.py` have the interfaces, and `table.py` their members."""
