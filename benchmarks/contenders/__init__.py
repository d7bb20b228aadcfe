"""One program a quantizer, so that each is measured as a process of its own."""
