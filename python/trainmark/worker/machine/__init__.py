"""What a process runs on: Linux, a device, and the types that it computes in."""
