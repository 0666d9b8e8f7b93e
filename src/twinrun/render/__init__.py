"""A report in each format. Text from the repository or a tool stays text in all of them."""
