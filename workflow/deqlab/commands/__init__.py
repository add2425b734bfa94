"""The subcommands `run`, `status` and `estimate`. `deqlab.cli` parses their arguments."""
