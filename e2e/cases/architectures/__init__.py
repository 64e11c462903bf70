"""Architectures from Hugging Face transformers. They need the extra `models`."""
