"""Tunes all the weights of a changed model by knowledge distillation from the original."""
