"""What any part may need: arguments, extras, jobs, memory and atomic files."""
