"""Runs a Plan: on arrays that are on the device already (`resident`), or on host arrays (`host`)."""
