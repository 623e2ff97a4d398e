"""Finds devices, and compiles, allocates, copies and launches on them.

There are three runtimes, each in a package of its own: the native engine for CPUs, CUDA and OpenCL. base.py has the
interface that they implement, and discovery.py chooses among their devices.
"""
