"""Choose the tests that a change can affect, from the traces of earlier runs."""
