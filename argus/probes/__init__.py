"""The probe model, its slots, and the library that probes are loaded from."""
