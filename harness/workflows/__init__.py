"""What the commands do with recordings and request logs."""
