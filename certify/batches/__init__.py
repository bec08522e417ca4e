"""The main job for many files: their inputs, the reuse of earlier certificates, and the summary."""
