"""What a run leaves behind and how it is judged. Nothing here imports torch."""
