"""Teaching a frozen model new words."""
