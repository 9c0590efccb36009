"""Who may call a team server: tokens, their grants and their revocations."""
