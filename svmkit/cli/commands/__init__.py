"""One file for each command, with what only that command needs."""
