"""Scenario files: their schema, loading them, starting the agent, and running one to a result."""
