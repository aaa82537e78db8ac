"""The half of `atlas selftest` that talks to a running stack."""
