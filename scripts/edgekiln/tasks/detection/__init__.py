"""Object detection: AP, the accuracy gate, the gallery, and what the quantizer must preserve."""
