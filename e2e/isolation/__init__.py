"""Running one case, in a process that may crash."""
