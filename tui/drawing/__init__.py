"""Figures as lines of text. Nothing here knows of the app."""
