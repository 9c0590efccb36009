"""What every feature needs: text, dates, paths, settings, repositories and projects."""
