"""The report for a vendor and the dashboard, as Markdown and HTML."""
