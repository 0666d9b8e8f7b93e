"""This folder joins the `sys.path` of a test run, so all that it holds is named for twinrun."""
