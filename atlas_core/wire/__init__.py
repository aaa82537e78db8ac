"""Other people's protocols, shared by each driver and its emulator."""
