"""What is kept on disk: tables, learned words, directions and run folders."""
