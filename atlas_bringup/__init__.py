"""Puts the stack together: processes, lockstep runs, evaluation and the `atlas` command."""
