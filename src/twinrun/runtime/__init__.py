"""The only owner of inspecting, preparing and running a project. It knows nothing of review."""
