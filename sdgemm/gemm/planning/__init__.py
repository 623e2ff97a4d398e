"""Makes a Plan from a Problem, and launches from a Plan. Only first_use.py runs anything on a device."""
