"""What `atlas demo` shows."""
