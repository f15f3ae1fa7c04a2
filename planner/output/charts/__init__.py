"""Plotly figures, for the app and the HTML report alike."""
