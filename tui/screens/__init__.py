"""The full screens, and the dialogs that lead to them."""
