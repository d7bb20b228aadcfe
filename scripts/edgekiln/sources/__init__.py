"""The formats that models arrive in. `source.py` has the interface and the table."""
