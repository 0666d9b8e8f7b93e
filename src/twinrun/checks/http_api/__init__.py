"""Find a web application, read its routes, and compare them with another version or a file."""
