"""Results become plain descriptions of plots. `views.VIEWS` lists them; `figure` has the types."""
