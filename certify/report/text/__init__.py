"""Results as sentences and plain tables."""
