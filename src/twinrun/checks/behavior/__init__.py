"""Find calls on which base and head differ.

    changes → targets → seeds → search → causes → shrink → reproduction

The project's code runs only in the workers of `twinrun.guest.behavior`, in the sandbox.
"""
