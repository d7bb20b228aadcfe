"""Changes to a model that keep its outputs, whatever the device."""
