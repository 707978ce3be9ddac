"""What a new user runs first: `aero demo` and `aero check`."""
