"""How it is shown: figures and HTML."""
