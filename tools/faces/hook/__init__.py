"""`memkit hook`: memory arrives, and transcripts are archived, without anyone asking."""
