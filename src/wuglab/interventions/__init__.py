"""Reading and editing activations, and the methods that find where to edit."""
