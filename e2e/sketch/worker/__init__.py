"""The parts that import torch, and so run in a worker."""
