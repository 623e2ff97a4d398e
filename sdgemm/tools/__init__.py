"""The command line, and the code that only it uses. The rest of the library never imports this package."""
