"""The `calibrate` request: how fast this machine's kernels and links are."""
