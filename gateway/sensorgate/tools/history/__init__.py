"""What the `history` commands do with files: export, import and report."""
