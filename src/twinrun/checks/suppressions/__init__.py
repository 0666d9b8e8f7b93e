"""The ways in which a change can weaken the checks that judge it."""
