"""Plots and the self-contained HTML files that hold them. The pages draw the same plots."""
