"""The subcommands of `atlas`. Each imports what it needs only when it runs, to start quickly."""
