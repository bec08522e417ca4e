"""Figures that are measured or come from formulas. No certificate proves them."""
