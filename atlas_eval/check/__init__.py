"""`atlas check`: what a policy must pass before it meets hardware."""
