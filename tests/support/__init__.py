"""What the tests share: real repositories, small projects, and the CLI as a subprocess."""
