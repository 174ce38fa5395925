"""The results as sections of tables and figures, written as HTML, Markdown and terminal text."""
