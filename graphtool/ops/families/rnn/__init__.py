"""Recurrent cells, and connectionist temporal classification (CTC)."""
