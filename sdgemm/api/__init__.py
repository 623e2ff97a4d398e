"""The public functions, and the one route that all their calls take."""
