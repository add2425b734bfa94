"""File plumbing. Nothing here can change a result, so none of it is in a digest."""
