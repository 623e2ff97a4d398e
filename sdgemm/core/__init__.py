"""Plain values that need no device to build, print or test. Nothing here imports the rest of sdgemm."""
