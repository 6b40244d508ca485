"""The universal-bt command: argument parsing and printing."""
