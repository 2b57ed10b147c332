"""Seeded physics of pipes, plates and beams, with ground truth."""
