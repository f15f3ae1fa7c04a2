"""Results as text, tables, files and charts. The CLI, the HTML report and the app share them."""
