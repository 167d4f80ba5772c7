"""Loading models, and turning text and images into what they are fed."""
