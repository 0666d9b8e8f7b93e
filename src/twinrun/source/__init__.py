"""Read a repository without running it: through Git, from GitHub, and as Python syntax."""
