"""What is not about sound: errors, settings, files, zips, tables and progress."""
