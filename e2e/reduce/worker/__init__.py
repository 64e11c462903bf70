"""The parts of the reducer that run in the isolated worker, and may import torch."""
