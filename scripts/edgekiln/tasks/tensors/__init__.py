"""Any other image model: its outputs are handed on, and judged by their agreement with the original's."""
