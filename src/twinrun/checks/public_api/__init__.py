"""Read a package's public names and signatures from source, and find what a change took away."""
