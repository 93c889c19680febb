"""All code that depends on the device or on private parts of torch. `probe.py` decides which path runs."""
