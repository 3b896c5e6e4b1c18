"""Audio: WAV files, spectrograms and cepstral coefficients."""
