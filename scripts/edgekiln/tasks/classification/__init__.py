"""Image classification: top-1 with a folder a class, agreement without, and what the quantizer must preserve."""
