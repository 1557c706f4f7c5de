"""Other tools' logs and formats: reading them in, and writing ours out."""
