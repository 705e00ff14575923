"""Plumbing that every layer shares: errors, files, YAML and validation."""
