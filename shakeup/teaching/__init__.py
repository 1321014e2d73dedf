"""What the lessons need beyond modelling: claims, replays, figures and exercises."""
