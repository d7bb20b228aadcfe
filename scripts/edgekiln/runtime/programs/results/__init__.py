"""How `detect` decodes, prints and saves each task's results. `presenter.py` has the interface."""
