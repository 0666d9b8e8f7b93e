"""Compare what the project's own tests see on both sides, and vary their inputs as they run."""
