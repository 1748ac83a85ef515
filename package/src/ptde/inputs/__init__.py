"""The user's arguments, checked and aligned with the matrix's cells and genes."""
