"""Two groups whose means and variances are all estimated: planning a real study."""
