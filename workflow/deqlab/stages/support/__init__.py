"""What the stages share, and the machinery that runs them. No rule runs a module of this package."""
