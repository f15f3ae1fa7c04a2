"""The Streamlit app. It holds no planning logic."""
