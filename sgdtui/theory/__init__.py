"""What is known of a problem without a grid. `survey.survey` gathers it."""
