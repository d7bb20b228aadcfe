"""What the quantizer must preserve in each kind of detection head."""
