"""The interface of backends, and finding them by name."""
