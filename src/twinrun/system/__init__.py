"""What any program needs: errors, processes, stored state, typed files, redaction and the log."""
