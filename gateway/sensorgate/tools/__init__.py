"""What the commands other than `run` and `collect` are built on."""
