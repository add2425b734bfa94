"""What stands behind the `deqlab` command."""
