"""What `start.py` does. It runs before anything is installed: Python 3.9, standard library only."""
