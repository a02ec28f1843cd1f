"""The staff's side: grading a class, and turning its reports into grades."""
