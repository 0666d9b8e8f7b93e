"""The output formats. Each escapes the text that comes from a repository or a tool."""
