"""Rules for recurrent cells and CTC."""
