"""The benchmark's feeds. Each is a function of its size and seed."""
