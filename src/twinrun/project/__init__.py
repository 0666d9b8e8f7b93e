"""What a project's files declare. Everything here reads; nothing runs."""
