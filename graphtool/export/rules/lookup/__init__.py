"""Rules for lookup tables that do not change."""
