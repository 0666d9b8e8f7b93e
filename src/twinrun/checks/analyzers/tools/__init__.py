"""One adapter for each linter, formatter and type checker."""
