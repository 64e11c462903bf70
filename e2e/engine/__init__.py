"""Running one case on one backend. Only the worker process imports the modules that use torch."""
