"""From a line or a commit to the conversation and the decision behind it."""
