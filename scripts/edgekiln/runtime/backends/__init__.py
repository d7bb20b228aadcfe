"""One package a vendor, with a module `run` and perhaps one `compile`. A kit holds only its own."""
